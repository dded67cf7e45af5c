// Text: its characters, its files, and quoting it in messages.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/table.hpp>

namespace xtape {

struct CodePoint {
  char32_t value = 0;
  size_t size = 0;  // in bytes; 0 if they are not UTF-8
};

/// `text` must not be empty.
CodePoint first_code_point(std::string_view text);
std::string utf8_of(char32_t value);

}  // namespace xtape

namespace xtape::data {

// UTF-8 text, and when two spellings are one. The knowledge of Unicode is utf8proc's.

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
std::string plain_spelling(std::string_view text, Matching matching = Matching::any_case);

bool is_upper(char32_t unit);
bool is_lower(char32_t unit);

// From a file's bytes to UTF-8 text.

/// Fills the buffer with the next bytes and returns how many there were: fewer only at the end.
using ReadBytes = std::function<size_t(std::span<char>)>;

ReadBytes bytes_of(std::string text);
/// The file, unpacked if it is gzipped, and converted from `encoding` unless that is empty.
ReadBytes open_text(const std::filesystem::path& path, const std::string& encoding);
std::string read_all(const ReadBytes& read);

/// Names the format, if the start of the file shows that it is no table of text.
void refuse_other_formats(std::string_view head, std::string_view source);
[[noreturn]] void refuse_encoding(std::string_view source, int64_t line);
/// Turns CR LF and CR into LF, from offset `start` on.
void unify_line_ends(std::string& text, size_t start = 0);

// The pieces of errors and notes.

/// In quotes, short and on one line.
std::string shown(std::string_view text);
/// The first few, each as `shown`.
std::string shown(const std::vector<std::string>& texts);
/// "1 row", "2 rows".
std::string counted(int64_t count, std::string_view noun);
/// An option, by its member's name, as the user knows it: see OptionSpelling.
std::string option(std::string_view name, std::string_view value = {});

}  // namespace xtape::data
