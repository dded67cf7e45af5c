// From a file's bytes to UTF-8 text.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace xtape::data {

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

}  // namespace xtape::data
