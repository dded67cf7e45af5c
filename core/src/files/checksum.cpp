#include <zlib.h>

#include <xtape/files.hpp>

namespace xtape {

uint32_t checksum_of(std::span<const std::byte> bytes, uint32_t so_far) {
  if (bytes.empty()) return so_far;  // given a null pointer, zlib would start again
  return crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace xtape
