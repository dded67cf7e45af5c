// Numbers as people write them: 1234.5, 1.234,5, "$1,234.50", (12), 45%.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>

#include <fmt/format.h>

#include "cells.hpp"
#include "unicode.hpp"

namespace xtape::data {
namespace {

using Spellings = std::initializer_list<std::string_view>;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool parse_whole_text(std::string_view text, double& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() && std::isfinite(value);
}

/// Whether the digits around one mark, as in 1.234, could as well be a thousand and more.
bool may_be_thousands(std::string_view digits) {
  const size_t size = digits.size();
  return size >= 5 && size <= 7 && (digits[size - 4] == '.' || digits[size - 4] == ',') && digits[0] != '0' &&
         std::count_if(digits.begin(), digits.end(), is_digit) == static_cast<int>(size) - 1;
}

/// Most cells are a few digits and perhaps a point. Those digits and their power of ten are both exact
/// doubles, so one division rounds as from_chars would, in half its time.
Cell read_short(std::string_view text) {
  constexpr double tens[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const bool negative = text[0] == '-';
  text.remove_prefix(negative);
  if (text.empty() || text.size() > std::size(tens) || text == ".") return {};
  int64_t digits = 0;
  size_t at = 0;
  for (; at < text.size() && is_digit(text[at]); ++at) digits = digits * 10 + (text[at] - '0');
  const size_t whole = at;
  if (at < text.size() && text[at] == '.') ++at;
  const size_t first_decimal = at;
  for (; at < text.size() && is_digit(text[at]); ++at) digits = digits * 10 + (text[at] - '0');
  if (at < text.size()) return {};
  const Form form = whole == at              ? Form::plain
                    : may_be_thousands(text) ? Form::point_or_thousands
                                             : Form::point;
  return {form, static_cast<double>(digits) / tens[at - first_decimal] * (1 - 2 * negative)};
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
    if (!strip_prefix(whole, {",", ".", " ", "'", "\u2019", "\u00A0", "\u202F"})) return {};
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
  Cell cell;
  if (!group_mark || !parse_whole_text(digits.append(exponent), cell.value)) return {};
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

bool is_one_of(std::string_view text, Spellings spellings) {
  if (text.size() > 16) return false;
  return std::find(spellings.begin(), spellings.end(), fold(text)) != spellings.end();
}

}  // namespace

Cell read_cell(std::string_view text) {
  if (text.empty()) return {Form::missing};
  if (const Cell cell = read_short(text); cell.is_number()) return cell;
  if (double value = 0; parse_whole_text(text, value)) {
    return {text.find('.') == std::string_view::npos ? Form::plain : Form::point, value};
  }
  if (std::any_of(text.begin(), text.end(), is_digit) && text[0] != '#') return read_decorated(text);
  const bool missing = is_one_of(text, {"na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "?", "\\n",
                                        "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"});
  return {missing ? Form::missing : Form::word};
}

bool is_placeholder(std::string_view text) {
  return is_one_of(text, {"-", "--", "\u2013", "\u2014", ".", "..", "none", "nil", "missing", "unknown"});
}

std::string category_key(std::string_view label) {
  constexpr double exact = 1e15;  // longer numerals that differ may be one double
  double value = 0;
  return parse_whole_text(label, value) && std::abs(value) < exact ? fmt::format("{}", value + 0.0)
                                                                   : fold(label);
}

}  // namespace xtape::data
