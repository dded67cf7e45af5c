#include <algorithm>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/detail/numerals.hpp>

#include "description.hpp"

namespace xtape::detail {
namespace {

constexpr size_t max_description_bytes = size_t{1} << 20;
constexpr int max_nesting = 64;
constexpr size_t max_word_bytes = 255;  // of a name, a number or a quoted text, each of which a repeat copies

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool continues_character(char c) { return (c & 0xC0) == 0x80; }  // in UTF-8

class Parser {
 public:
  Parser(std::string_view text, bool is_signature) : rest_(text), is_signature_(is_signature) {
    if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);  // a byte-order mark
  }

  std::vector<Call> calls() {
    std::vector<Call> all;
    while (skip_blanks(true), !rest_.empty()) {
      if (accept(';')) continue;
      const Place place = place_;
      if (!is_letter(peek())) expected("a layer, such as linear(32)");
      all.push_back(call(word(), place, 1));
      skip_blanks(false);
      if (!rest_.empty() && peek() != ';' && !is_line_end(peek()))
        expected("a new line or ';' between layers");
    }
    return all;
  }

 private:
  Call call(const std::string& name, Place place, int depth) {
    Call result{name, place};
    skip_blanks(false);
    if (is_signature_ && rest_.empty()) return result;
    if (!accept('(')) expected(fmt::format("'(', as in {}()", name));
    if (depth > max_nesting) fail_at(place, fmt::format("nested deeper than the limit of {}", max_nesting));
    while (skip_blanks(true), !accept(')')) {
      if (rest_.empty()) fail_at(place, fmt::format("the '(' of {} is never closed with ')'", name));
      const size_t layers_before = result.layers.size();
      add_argument(result, depth);
      // Layers may stand as they do outside any container.
      if (result.layers.size() > layers_before && skip_layer_ends()) {
        accept(',');
        continue;
      }
      skip_blanks(true);
      if (!accept(',') && peek() != ')' && !rest_.empty())
        expected(fmt::format("',' or the ')' of {}", name));
    }
    return result;
  }

  /// Whether a ';' or a line end comes next. It passes over all of them.
  bool skip_layer_ends() {
    skip_blanks(false);
    const bool found = peek() == ';' || is_line_end(peek());
    do skip_blanks(true);
    while (accept(';'));
    return found;
  }

  void add_argument(Call& to, int depth) {
    const Place place = place_;
    if (is_signature_ && peek() == '.' && take_while([](char c) { return c == '.'; }) == "...") {
      to.takes_layers = true;
      return;
    }
    if (!is_letter(peek())) return to.arguments.push_back({"", literal(), place});
    const std::string name = word();
    skip_blanks(true);
    if (peek() == '(') return to.layers.push_back(call(name, place, depth + 1));
    if (accept('=')) return to.arguments.push_back({name, literal(), place});
    to.arguments.push_back(is_signature_ ? Argument{name, {}, place}
                                         : Argument{"", constant(name, place), place});
  }

  Literal literal() {
    skip_blanks(true);
    const Place place = place_;
    if (is_letter(peek())) return constant(word(), place);
    if (peek() == '"' || peek() == '\'') return quoted();
    if (!is_digit(peek()) && peek() != '-' && peek() != '+' && peek() != '.') {
      expected("a number, text in straight quotes, True, False or None");
    }
    return number();
  }

  static Literal constant(const std::string& name, Place place) {
    if (name == "True" || name == "False") return name == "True";
    if (name == "None") return std::monostate();
    fail_at(place,
            fmt::format("{0} is not a value: write True, False or None, text as \"{0}\", a layer as {0}()",
                        name));
  }

  Literal number() {
    const Place place = place_;
    const std::string text =
        take_while([](char c) { return is_digit(c) || is_letter(c) || c == '.' || c == '-' || c == '+'; });
    std::string digits = text.substr(text.size() > 1 && text[0] == '+' && text[1] != '-');
    std::erase(digits, '_');
    if (const auto integer = parse_number<int64_t>(digits)) return *integer;
    const bool is_fraction = digits.find_first_of(".eE") != std::string::npos;
    if (const auto fraction = parse_number<double>(digits); fraction && is_fraction) return *fraction;
    fail_at(place, fmt::format("{} is not a number, or is too large", text));
  }

  Literal quoted() {
    const Place place = place_;
    const char quote = advance();
    std::string text = take_while([&](char c) { return c != quote && c != '\\' && !is_line_end(c); });
    if (peek() == '\\') fail_at(place_, "quoted text takes no backslash");
    if (!accept(quote)) fail_at(place, "the quote is never closed");
    return text;
  }

  std::string word() {
    return take_while([](char c) { return is_letter(c) || is_digit(c); });
  }

  template <class Predicate>
  std::string take_while(Predicate belongs) {
    const Place place = place_;
    std::string text;
    while (!rest_.empty() && belongs(peek())) text += advance();
    if (text.size() > max_word_bytes) {
      fail_at(place, fmt::format("a word or text is longer than the limit of {} bytes", max_word_bytes));
    }
    return text;
  }

  /// Spaces, comments and, if asked, line ends.
  void skip_blanks(bool across_lines) {
    while (true) {
      if (peek() == '#') {
        while (!rest_.empty() && !is_line_end(peek())) advance();
      }
      if (rest_.starts_with("\xC2\xA0")) {  // a no-break space, as pasted from a web page
        advance();
      } else if (peek() != ' ' && peek() != '\t' && !(across_lines && is_line_end(peek()))) {
        return;
      }
      advance();
    }
  }

  char peek() const { return rest_.empty() ? '\0' : rest_.front(); }
  bool accept(char c) { return peek() == c && advance(); }

  char advance() {
    const char c = peek();
    rest_.remove_prefix(1);
    if (!continues_character(c)) ++place_.column;
    if (c == '\n' || (c == '\r' && peek() != '\n')) place_ = {place_.line + 1, 1};
    return c;
  }

  [[noreturn]] void expected(std::string_view what) const {
    const auto byte = static_cast<unsigned char>(peek());
    const std::string found = rest_.empty()              ? "the end"
                              : is_line_end(peek())      ? "the end of the line"
                              : byte < 32 || byte >= 127 ? fmt::format("the byte 0x{:02X}", byte)
                                                         : fmt::format("'{}'", peek());
    fail_at(place_, fmt::format("expected {}, got {}", what, found));
  }

  std::string_view rest_;
  bool is_signature_;
  Place place_;
};

}  // namespace

std::vector<Call> parse_description(std::string_view text) {
  if (text.size() > max_description_bytes) {
    fail(ErrorCode::syntax, "description", "its {} bytes exceed the limit of 1 MiB", text.size());
  }
  std::vector<Call> calls = Parser(text, false).calls();
  if (calls.empty()) fail_at({}, "the description is empty; expected a layer, such as linear(32)");
  return calls;
}

Call parse_signature(std::string_view text) {
  const std::vector<Call> calls = Parser(text, true).calls();
  const auto is_valid = [](const Argument& a) { return !a.keyword.empty() && a.keyword != "name"; };
  require(calls.size() == 1 && calls[0].layers.empty() && std::ranges::all_of(calls[0].arguments, is_valid),
          "register_layer", "expected a signature like gated(hidden, bias=True), without `name`; got {}",
          text);
  return calls[0];
}

std::string to_text(const Literal& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
  if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
  if (const auto* fraction = std::get_if<double>(&value))
    return *fraction == std::trunc(*fraction) ? fmt::format("{:.1f}", *fraction)
                                              : fmt::format("{}", *fraction);
  if (const auto* text = std::get_if<std::string>(&value)) return '"' + *text + '"';
  return "None";
}

void fail_at(Place place, std::string_view message, ErrorCode code) {
  throw PlacedError(code, fmt::format("line {}, column {}: {}", place.line, place.column, message));
}

}  // namespace xtape::detail
