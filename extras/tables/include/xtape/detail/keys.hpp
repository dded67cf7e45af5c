#pragma once

#include <algorithm>
#include <cfloat>
#include <cstddef>
#include <cstdlib>
#include <string_view>

// When two cells are one category: when their keys are equal. Exported headers carry this text, so it is
// plain C++17 that never allocates.
namespace xtape::keys {

/// A key is a string of units: each is a code point, and above it an accent's combining class.
inline constexpr int class_shift = 24;
/// Marks a space in a key of format 1, which counts only between other characters.
inline constexpr char32_t outer_space = 1 << 23;
/// What a key needs beyond its final length, for the digits that a number loses.
inline constexpr std::size_t spare_room = 64;

template <class Char>
bool is_digits(std::basic_string_view<Char> text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](Char c) { return c >= '0' && c <= '9'; });
}

/// Whether `text` is one of `words`, which are in lower case, whatever the case of its A to Z.
template <class Char, std::size_t N>
bool is_among(std::basic_string_view<Char> text, const std::string_view (&words)[N]) {
  const auto same = [](Char a, char b) {
    return (a >= 'A' && a <= 'Z' ? a + ('a' - 'A') : a) == static_cast<Char>(b);
  };
  return std::any_of(words, words + N, [&](std::string_view word) {
    return word.size() == text.size() && std::equal(text.begin(), text.end(), word.begin(), same);
  });
}

/// The usual ways to write that there is no value.
inline constexpr std::string_view missing_words[] = {
    "",  "na",  "n/a",  "n.a.",    "nan",     "-nan",  "nat",   "null",   "<na>",
    "?", "\\n", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"};

template <class Char>
bool means_missing(std::basic_string_view<Char> text) {
  return is_among(text, missing_words);
}

/// Makes 12.0 and 12,0 into 12, and 1,5 into 1.5. Other spellings of a number may be codes: 3.1 and 3.10.
inline std::size_t plain_number(char32_t* key, std::size_t size) {
  const std::u32string_view text(key, size);
  const std::size_t mark = text.find_first_of(U".,");
  if (mark == text.npos) return size;
  const std::u32string_view decimals = text.substr(mark + 1);
  if (!is_digits(text.substr(0, mark).substr(key[0] == '-')) || !is_digits(decimals)) return size;
  key[mark] = '.';
  const bool may_be_thousands = decimals.size() == 3;
  return decimals.find_first_not_of(U'0') == text.npos && !may_be_thousands ? mark : size;
}

/// In models of format 1, all spellings of a number are one category: its key is the double's bits.
inline std::size_t number_by_value(char32_t* key, std::size_t size) {
  const std::u32string_view text(key, size);
  if (size == 0 || size > spare_room || text.find_first_not_of(U"+-.0123456789e") != text.npos ||
      text.find('.') != text.rfind('.'))
    return size;
  // The digits without their point, which strtod would read by the locale, and then three of exponent.
  char digits[spare_room + 8] = {}, power[spare_room + 1] = {}, *rest = nullptr;
  const std::size_t end = std::min(text.find('e'), size), point = std::min(text.find('.'), end);
  std::size_t count = 0;
  for (std::size_t i = 0; i < size; ++i) {
    if (i != point && i != end) (i < end ? digits[count++] : power[i - end - 1]) = static_cast<char>(key[i]);
  }
  const long exponent = std::clamp(std::strtol(power, &rest, 10), -900L, 900L) -
                        (point < end ? static_cast<long>(end - point - 1) : 0);
  if (*rest != 0 || (end < size && rest == power)) return size;
  digits[count++] = 'e', digits[count++] = exponent < 0 ? '-' : '+';
  for (long place = 100; place > 0; place /= 10)
    digits[count++] = static_cast<char>('0' + std::labs(exponent) / place % 10);
  const double value = std::strtod(digits, &rest) + 0.0;
  if (*rest != 0 || value > DBL_MAX || value < -DBL_MAX) return size;
  key[0] = U'\xFFFFFFFF';  // no text gives this unit
  std::copy_n(reinterpret_cast<const char*>(&value), sizeof value, reinterpret_cast<char*>(key + 1));
  return 3;
}

/// Writes the key of `text`, and returns its size: more than `room` if it does not fit. `take(text)` removes
/// the first character from `text` and returns its units, which is where letter case and Unicode forms go.
template <class Take>
std::size_t make_key(std::string_view text, Take take, bool format_1, char32_t* key, std::size_t room) {
  std::size_t size = 0, visible = 0;  // with and without trailing spaces
  while (!text.empty() && visible <= room) {
    for (const char32_t unit : take(text)) {
      const bool is_space = unit == ' ' || (unit & outer_space) != 0;
      if ((is_space && size == 0) || (unit == ' ' && size > visible)) continue;
      std::size_t at = size++;
      if (!is_space) visible = size;
      if (at >= room) continue;
      // Two accents on one letter may come in either order.
      for (; at > 0 && unit >> class_shift != 0 && key[at - 1] >> class_shift > unit >> class_shift; --at)
        key[at] = key[at - 1];
      key[at] = unit;
    }
  }
  return visible > room ? visible : format_1 ? number_by_value(key, visible) : plain_number(key, visible);
}

}  // namespace xtape::keys
