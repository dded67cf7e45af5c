// UTF-8 text: reading it, comparing it loosely, and showing it in messages.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <xtape/utf8.hpp>

namespace xtape::data {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// The offset of the first byte that is not UTF-8, or npos.
size_t find_invalid_utf8(std::string_view text);
/// Converts from any encoding that iconv knows. `source` names the text in errors.
std::string to_utf8(std::string bytes, const std::string& encoding, std::string_view source);
[[noreturn]] void refuse_encoding(std::string_view source, int64_t line);
/// Turns CR LF and CR into LF, from offset `start` on.
void unify_line_ends(std::string& text, size_t start = 0);

/// Without outer spaces of any kind.
std::string_view trim(std::string_view text);
/// Trimmed and in lower case.
std::string fold(std::string_view text);
/// Equal for two spellings of one column's name. A header may be written as a comment.
std::string name_key(std::string_view name);

/// In quotes, short and on one line.
std::string shown(std::string_view text);
/// The first few, each as `shown`.
std::string shown(const std::vector<std::string>& texts);
/// "1 row", "2 rows".
std::string counted(int64_t count, std::string_view noun);

}  // namespace xtape::data
