// UTF-8 text, and when two spellings are one. The knowledge of Unicode is utf8proc's.
#pragma once

#include <string>
#include <string_view>

#include <xtape/table.hpp>
#include <xtape/utf8.hpp>

namespace xtape::data {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// The offset of the first byte that is not UTF-8, or npos.
size_t find_invalid_utf8(std::string_view text);

std::string_view trim_any_spaces(std::string_view text);
/// Without outer spaces of any kind.
inline std::string_view trim(std::string_view text) {
  const auto is_visible = [](char c) { return c > ' ' && c < 0x7F; };
  return text.empty() || (is_visible(text.front()) && is_visible(text.back())) ? text : trim_any_spaces(text);
}

using Key = std::u32string;
/// What one character adds to a key: see keys.hpp.
Key units_of(char32_t character, Matching matching);
/// Equal for two spellings of one category.
Key key_of(std::string_view text, Matching matching);
/// Equal for two spellings of one column's name. A header may be written as a comment.
std::string name_key(std::string_view name, Matching matching = Matching::any_case);
/// As its key reads: trimmed, in plain forms and, unless the case is to be exact, in lower case.
std::string fold(std::string_view text, Matching matching = Matching::any_case);

bool is_upper(char32_t unit);
bool is_lower(char32_t unit);

}  // namespace xtape::data
