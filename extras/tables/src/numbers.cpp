// Numbers as people write them: 1234.5, 1.234,5, "$1,234.50", (12), 45%.
#include <algorithm>
#include <cmath>
#include <initializer_list>

#include <xtape/detail/cells.hpp>
#include <xtape/detail/keys.hpp>
#include <xtape/detail/numerals.hpp>
#include <xtape/detail/text.hpp>

namespace xtape::data {
namespace {

using detail::parse_number;
using Spellings = std::initializer_list<std::string_view>;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Whether the digits around one mark, as in 1.234, could as well be a thousand and more.
bool may_be_thousands(std::string_view digits) {
  const size_t size = digits.size();
  return size >= 5 && size <= 7 && (digits[size - 4] == '.' || digits[size - 4] == ',') && digits[0] != '0' &&
         std::count_if(digits.begin(), digits.end(), is_digit) == static_cast<int>(size) - 1;
}

/// A number as C writes it, which most cells are. Anything else is left as a word.
Cell read_plain(std::string_view text) {
  constexpr size_t exact_digits = 15;  // that a double always keeps
  const bool negative = text[0] == '-';
  const std::string_view digits = text.substr(negative);
  const size_t point = std::min(digits.find('.'), digits.size());
  const bool is_whole = point == digits.size();
  if (digits.size() <= exact_digits && (point == 1 || (point > 1 && digits[0] != '0'))) {
    if (is_whole) {
      if (const auto whole = parse_number<uint64_t>(digits))
        return {Form::plain, true, static_cast<double>(*whole) * (1 - 2 * negative)};
    } else if (const auto value = parse_number<double>(text, std::chars_format::fixed)) {
      const size_t decimals = digits.size() - point - 1;
      const Form form =
          decimals == 3 && point <= 3 && digits[0] != '0' ? Form::point_or_thousands : Form::point;
      return {form, decimals == 1 || (decimals > 1 && digits.back() != '0'), *value};
    }
  }
  const std::optional<double> value = parse_number<double>(text);
  return value ? Cell{is_whole ? Form::plain : Form::point, false, *value} : Cell();
}

bool strip_prefix(std::string_view& text, Spellings prefixes) {
  for (std::string_view prefix : prefixes) {
    if (!text.starts_with(prefix)) continue;
    text = trim(text.substr(prefix.size()));
    return true;
  }
  return false;
}

bool strip_suffix(std::string_view& text, Spellings suffixes) {
  for (std::string_view suffix : suffixes) {
    if (!text.ends_with(suffix)) continue;
    text = trim(text.substr(0, text.size() - suffix.size()));
    return true;
  }
  return false;
}

/// Takes the marks out of 1,234,567 or 12,34,567, and returns the one that was used. Fails for other groups.
std::optional<char> ungroup(std::string_view whole, std::string& digits) {
  char mark = 0;
  size_t group = 0;
  while (!whole.empty()) {
    const char next = whole[0];
    if (is_digit(next)) {
      digits += next, ++group;
      whole.remove_prefix(1);
      continue;
    }
    if (!strip_prefix(whole, {",", ".", " ", "'", "\u2019", "\u00A0", "\u2009", "\u202F"})) return {};
    const bool fits = mark == 0 ? group > 0 && digits[0] != '0' : group >= 2 && next == mark;
    if (!fits || group > 3) return {};
    mark = next, group = 0;
  }
  if (mark != 0 && group != 3) return {};
  return mark;
}

/// Digits with marks of either convention, and no sign.
Cell read_marked(std::string_view text, std::string_view exponent) {
  const size_t last = text.find_last_of(".,");
  const bool has_decimals = last != std::string_view::npos && text.find(text[last]) == last;
  std::string digits;
  const std::optional<char> group_mark = ungroup(has_decimals ? text.substr(0, last) : text, digits);
  if (has_decimals) digits.append(".").append(text.substr(last + 1));
  const std::optional<double> value = parse_number<double>(digits.append(exponent));
  if (!group_mark || !value) return {};
  Cell cell{.value = *value};
  if (may_be_thousands(text)) {
    cell.form = text[last] == '.' ? Form::point_or_thousands : Form::comma_or_thousands;
  } else if (has_decimals) {
    cell.form = text[last] == '.' ? Form::point : Form::comma;
  } else {
    cell.form = group_mark == ',' ? Form::point : group_mark == '.' ? Form::comma : Form::plain;
  }
  return cell;
}

Cell read_decorated(std::string_view text) {
  const Spellings minus = {"-", "\u2212", "\u2013"}, currencies = {"$", "€", "£", "¥", "₹"};
  bool negative = text.ends_with(')') && strip_prefix(text, {"("}) && strip_suffix(text, {")"});
  negative = negative || strip_prefix(text, minus) || strip_suffix(text, minus);
  if (strip_prefix(text, currencies)) negative = negative || strip_prefix(text, minus);
  if (!negative) strip_prefix(text, {"+"});
  const bool percent = strip_suffix(text, {"%"});
  strip_suffix(text, currencies);
  const size_t exponent = percent ? text.size() : std::min(text.find_first_of("eE"), text.size());
  Cell cell = read_marked(text.substr(0, exponent), percent ? "e-2" : text.substr(exponent));
  if (exponent < text.size() && cell.form == Form::point_or_thousands) cell.form = Form::point;
  if (exponent < text.size() && cell.form == Form::comma_or_thousands) cell.form = Form::comma;
  if (negative) cell.value = -cell.value;
  return cell;
}

/// 12,5 is as common in some countries as 12.5 is in others.
Cell read_with_comma(std::string_view text) {
  std::string pointed(text);
  std::ranges::replace(pointed, ',', '.');
  Cell cell = text.find('.') == std::string_view::npos ? read_plain(pointed) : Cell();
  if (!cell.is_number()) return {};
  cell.form = cell.form == Form::point ? Form::comma : Form::comma_or_thousands;
  return cell;
}

}  // namespace

Cell read_cell(std::string_view text) {
  if (text.empty()) return {Form::missing, true};
  if (const Cell cell = read_plain(text); cell.is_number()) return cell;
  if (keys::means_missing(text)) return {Form::missing};
  if (const Cell cell = text.find(',') != std::string_view::npos ? read_with_comma(text) : Cell();
      cell.is_number())
    return cell;
  constexpr char full_width_lead = '\xEF';  // the first byte of full-width digits and signs
  const std::string narrow =
      text.find(full_width_lead) != std::string_view::npos ? plain_spelling(text, Matching::exact_case) : "";
  if (!narrow.empty()) text = narrow;
  return std::any_of(text.begin(), text.end(), is_digit) ? read_decorated(text) : Cell{};
}

bool is_placeholder(std::string_view text) {
  static constexpr std::string_view words[] = {"-",  "--",   "\u2013", "\u2014",  ".",
                                               "..", "none", "nil",    "missing", "unknown"};
  return keys::is_among(text, words);
}

}  // namespace xtape::data
