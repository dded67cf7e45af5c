#include <iconv.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include <xtape/check.hpp>
#include <xtape/detail/text.hpp>

namespace xtape::data {
namespace {

/// zlib passes a file through if it is not gzipped.
ReadBytes open_bytes(const std::string& path) {
  const std::shared_ptr<gzFile_s> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) fail(ErrorCode::io, path, "cannot open it: {}", std::strerror(errno));
  return [file, path](std::span<char> buffer) {
    const size_t count = gzfread(buffer.data(), 1, buffer.size(), file.get());
    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) fail(ErrorCode::io, path, "cannot read it: {}", std::strerror(errno));
    if (status != Z_OK)
      fail(ErrorCode::data, path, "the gzipped file is {}", status == Z_BUF_ERROR ? "cut off" : "damaged");
    return count;
  };
}

std::string to_utf8(std::string bytes, const std::string& encoding, std::string_view source) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  require(reinterpret_cast<intptr_t>(opened) != -1, option("encoding"),
          "{} is not a known encoding; try windows-1252 or UTF-16, or see `iconv -l`", shown(encoding));
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text(4 * bytes.size(), 0);  // no character takes more than four bytes
  char *in = bytes.data(), *out = text.data();
  size_t in_left = bytes.size(), out_left = text.size();
  if (iconv(opened, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1)) {
    fail(ErrorCode::data, source, "byte {} is not {} text; check {}", in - bytes.data(), encoding,
         option("encoding"));
  }
  iconv(opened, nullptr, nullptr, &out, &out_left);  // some encodings hold back their last letter
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

ReadBytes bytes_of(std::string text) {
  return [text = std::move(text), at = size_t{0}](std::span<char> buffer) mutable {
    const size_t count = text.copy(buffer.data(), buffer.size(), at);
    at += count;
    return count;
  };
}

ReadBytes open_text(const std::filesystem::path& path, const std::string& encoding) {
  const ReadBytes read = open_bytes(path.string());
  return encoding.empty() ? read : bytes_of(to_utf8(read_all(read), encoding, path.string()));
}

std::string read_all(const ReadBytes& read) {
  std::string text, block(1 << 16, 0);
  while (const size_t count = read(block)) text.append(block, 0, count);
  return text;
}

void refuse_other_formats(std::string_view head, std::string_view source) {
  using namespace std::string_view_literals;
  constexpr std::pair<std::string_view, std::string_view> starts[] = {
      {"{\"", "JSON or JSON Lines"},
      {"[{", "JSON"},
      {"[[", "JSON"},
      {"<?xml", "XML"},
      {"<!DOCTYPE", "HTML"},
      {"<html", "HTML"},
      {"PK\3\4", "a zip archive, or a spreadsheet such as .xlsx"},
      {"\xD0\xCF\x11\xE0", "an .xls spreadsheet"},
      {"PAR1\x15", "Parquet"},
      {"ARROW1\0"sv, "Arrow or Feather"},
      {"SQLiteformat3\0"sv, "an SQLite database"},
      {"\x89HDF", "HDF5"},
      {"BZh91AY", "packed by bzip2"},
      {"\3757zXZ", "packed by xz"},
      {"\x28\xB5\x2F\xFD", "packed by zstd"}};
  std::string start(head.substr(0, 64));
  std::erase_if(start, [](char c) { return c == ' ' || c == '\n' || c == '\t'; });
  for (const auto& [signature, format] : starts) {
    if (start.starts_with(signature))
      fail(ErrorCode::data, source, "the file is {}; save the table as CSV, gzipped or not", format);
  }
}

void refuse_encoding(std::string_view source, int64_t line) {
  fail(ErrorCode::data, source,
       "line {} is not UTF-8 text; save the file as UTF-8 (a spreadsheet as CSV), or name its encoding, as "
       "in {} or {}",
       line, option("encoding", "windows-1252"), option("encoding", "UTF-16"));
}

void unify_line_ends(std::string& text, size_t start) {
  size_t kept = text.find('\r', start);
  if (kept == std::string::npos) return;
  for (size_t i = kept; i < text.size(); ++i) {
    const bool is_return = text[i] == '\r';
    if (!is_return || text[i + 1] != '\n') text[kept++] = is_return ? '\n' : text[i];
  }
  text.resize(kept);
}

}  // namespace xtape::data
