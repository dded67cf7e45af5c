#include <utf8proc.h>

#include <algorithm>
#include <array>

#include <xtape/detail/keys.hpp>
#include <xtape/detail/text.hpp>

namespace xtape {

CodePoint first_code_point(std::string_view text) {
  utf8proc_int32_t value = 0;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &value);
  return size > 0 ? CodePoint{static_cast<char32_t>(value), static_cast<size_t>(size)} : CodePoint{};
}

std::string utf8_of(char32_t value) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<int32_t>(value), bytes.data())};
}

namespace data {
namespace {

constexpr char32_t code_point_mask = keys::outer_space - 1;

const utf8proc_property_t& properties(char32_t unit) {
  return *utf8proc_get_property(static_cast<int32_t>(unit & code_point_mask));
}

bool is_space(char32_t character) {
  const int category = properties(character).category;
  return (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP) ||
         category == UTF8PROC_CATEGORY_CC;
}

/// Soft hyphens, direction marks and the like. The invisible tags past U+FFFF tell flags apart, so they
/// count.
bool is_invisible(char32_t character) {
  return character <= 0xFFFF && properties(character).category == UTF8PROC_CATEGORY_CF &&
         properties(character).ignorable;
}

/// Full-width letters and ligatures are only ways to print; but m² is not m2, nor ½ the text 1/2.
bool is_printing_form(char32_t character) {
  const int type = properties(character).decomp_type;
  return type == UTF8PROC_DECOMP_TYPE_WIDE || type == UTF8PROC_DECOMP_TYPE_NARROW ||
         type == UTF8PROC_DECOMP_TYPE_NOBREAK || type == UTF8PROC_DECOMP_TYPE_COMPAT;
}

/// A byte that is not UTF-8 reads as the replacement character.
char32_t take_character(std::string_view& text) {
  const CodePoint next = first_code_point(text);
  text.remove_prefix(std::max<size_t>(next.size, 1));
  return next.size > 0 ? next.value : U'\uFFFD';
}

}  // namespace

size_t find_invalid_utf8(std::string_view text) {
  for (size_t at = 0, size = 0; at < text.size(); at += size) {
    size = first_code_point(text.substr(at)).size;
    if (size == 0) return at;
  }
  return std::string_view::npos;
}

std::string_view trim_any_spaces(std::string_view text) {
  const char *first = nullptr, *end = nullptr;
  while (!text.empty()) {
    const char* start = text.data();
    if (const char32_t character = take_character(text); is_space(character) || is_invisible(character))
      continue;
    first = first != nullptr ? first : start, end = text.data();
  }
  return first != nullptr ? std::string_view(first, end) : text;
}

Key units_of(char32_t character, Matching matching) {
  if (character > ' ' && character < 0x7F) {  // most text, at a tenth of the cost
    const bool lowers = matching != Matching::exact_case && character >= 'A' && character <= 'Z';
    return {lowers ? character + ('a' - 'A') : character};
  }
  const auto code = static_cast<int32_t>(character);
  if (matching == Matching::format_1) {
    if (is_space(character) || is_invisible(character)) return {character | keys::outer_space};
    return {static_cast<char32_t>(utf8proc_tolower(utf8proc_toupper(code)))};
  }
  if (is_space(character)) return U" ";
  if (is_invisible(character)) return U"";
  const int options = UTF8PROC_DECOMPOSE | (is_printing_form(character) ? UTF8PROC_COMPAT : 0) |
                      (matching == Matching::any_case ? UTF8PROC_CASEFOLD : 0);
  std::array<int32_t, 32> parts{};  // the longest decomposition has 18
  const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(),
                                             static_cast<utf8proc_option_t>(options), nullptr);
  Key units(parts.begin(), parts.begin() + std::max<ptrdiff_t>(count, 0));
  for (char32_t& unit : units)
    unit |= static_cast<char32_t>(properties(unit).combining_class) << keys::class_shift;
  return units;
}

Key key_of(std::string_view text, Matching matching) {
  const auto take = [matching](std::string_view& rest) { return units_of(take_character(rest), matching); };
  for (Key key(text.size() + 2, 0);; key.resize(2 * key.size())) {
    const size_t size = keys::make_key(text, take, matching == Matching::format_1, key.data(), key.size());
    if (size <= key.size()) return key.resize(size), key;
  }
}

std::string plain_spelling(std::string_view text, Matching matching) {
  std::string plain;
  // The closing letter keeps a number as it is: the columns 1 and 1.0 are two.
  for (char32_t unit : key_of(std::string(trim(text)) + 'x', matching))
    plain += utf8_of(unit & code_point_mask);
  plain.pop_back();
  return plain;
}

std::string name_key(std::string_view name, Matching matching) {
  name = trim(name);
  return plain_spelling(name.starts_with("# ") ? name.substr(2) : name, matching);
}

bool is_upper(char32_t unit) { return properties(unit).category == UTF8PROC_CATEGORY_LU; }
bool is_lower(char32_t unit) { return properties(unit).category == UTF8PROC_CATEGORY_LL; }

}  // namespace data
}  // namespace xtape
