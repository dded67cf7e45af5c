#include <xtape/utf8.hpp>

#include <bit>

namespace xtape {

CodePoint first_code_point(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t size = std::countl_one(lead);
  if (size == 0) return {lead, 1};
  if (size == 1 || size > 4 || size > text.size()) return {};
  char32_t value = lead & (0xFF >> size);
  for (char next : text.substr(1, size - 1)) {
    if ((next & 0xC0) != 0x80) return {};
    value = value << 6 | (next & 0x3F);
  }
  constexpr char32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xD800 && value < 0xE000;
  if (value < least[size] || value > 0x10FFFF || surrogate) return {};
  return {value, size};
}

std::string utf8_of(char32_t value) {
  if (value < 0x80) return {static_cast<char>(value)};
  const size_t size = value < 0x800 ? 2 : value < 0x10000 ? 3 : 4;
  std::string bytes(size, 0);
  for (size_t i = size - 1; i > 0; --i, value >>= 6) bytes[i] = static_cast<char>(0x80 | (value & 0x3F));
  bytes[0] = static_cast<char>(0xFF00 >> size | value);
  return bytes;
}

}  // namespace xtape
