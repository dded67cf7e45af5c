#include "unicode.hpp"

#include <iconv.h>
#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cwctype>
#include <memory>

#include <xtape/check.hpp>

namespace xtape::data {

size_t find_invalid_utf8(std::string_view text) {
  for (size_t at = 0, size = 0; at < text.size(); at += size) {
    size = (text[at] & 0x80) == 0 ? 1 : first_code_point(text.substr(at)).size;
    if (size == 0) return at;
  }
  return std::string_view::npos;
}

std::string to_utf8(std::string bytes, const std::string& encoding, std::string_view source) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  require(reinterpret_cast<intptr_t>(opened) != -1, "--encoding",
          "{} is not a known encoding; try windows-1252 or UTF-16, or see `iconv -l`", shown(encoding));
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text(4 * bytes.size(), 0);  // no character takes more than four bytes
  char *in = bytes.data(), *out = text.data();
  size_t in_left = bytes.size(), out_left = text.size();
  if (iconv(opened, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1)) {
    fail(ErrorCode::data, source, "byte {} is not {} text; check --encoding", in - bytes.data(), encoding);
  }
  iconv(opened, nullptr, nullptr, &out, &out_left);  // some encodings hold back their last letter
  text.resize(text.size() - out_left);
  return text;
}

void refuse_encoding(std::string_view source, int64_t line) {
  fail(
      ErrorCode::data, source,
      "line {} is not UTF-8 text; save the file as UTF-8 (a spreadsheet as CSV), or name its encoding, as in "
      "--encoding windows-1252 or --encoding UTF-16",
      line);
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

std::string_view trim(std::string_view text) {
  const auto is_visible = [](char c) { return c > ' ' && c < 0x7F; };
  if (text.empty() || (is_visible(text.front()) && is_visible(text.back()))) return text;
  using namespace std::string_view_literals;
  constexpr std::string_view spaces[] = {" ",      "\t",     "\n",     "\r",     "\0"sv,         "\x1A",
                                         "\u00A0", "\u200B", "\u202F", "\u3000", byte_order_mark};
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (std::string_view space : spaces) {
      while (text.starts_with(space)) text.remove_prefix(space.size());
      while (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string fold(std::string_view text) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  std::string folded;
  for (text = trim(text); !text.empty();) {
    const CodePoint next = first_code_point(text);
    if (next.size <= 1 || unicode == nullptr) {
      folded += text[0] >= 'A' && text[0] <= 'Z' ? static_cast<char>(text[0] + ('a' - 'A')) : text[0];
      text.remove_prefix(1);
    } else {
      folded += utf8_of(towlower_l(towupper_l(next.value, unicode), unicode));  // by way of Σ, ς becomes σ
      text.remove_prefix(next.size);
    }
  }
  return folded;
}

std::string name_key(std::string_view name) {
  name = trim(name);
  return fold(name.starts_with("# ") ? name.substr(2) : name);
}

std::string shown(std::string_view text) {
  std::string out = "\"";
  while (!text.empty() && out.size() <= 60) {
    const CodePoint next = first_code_point(text);
    const size_t size = std::max<size_t>(next.size, 1);
    const bool is_control = next.value < ' ' || (next.value >= 0x7F && next.value < 0xA0);
    out += is_control ? fmt::format("\\x{:02X}", text[size - 1] & 0xFF) : std::string(text.substr(0, size));
    text.remove_prefix(size);
  }
  return out + (text.empty() ? "\"" : "...\"");
}

std::string shown(const std::vector<std::string>& texts) {
  constexpr size_t most = 20;
  std::string out;
  for (size_t i = 0; i < std::min(texts.size(), most); ++i) out += (i > 0 ? ", " : "") + shown(texts[i]);
  return texts.size() > most ? fmt::format("{} and {} more", out, texts.size() - most) : out;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace xtape::data
