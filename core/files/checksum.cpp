#include <zlib.h>

#include <xtape/check.hpp>
#include <xtape/files.hpp>

namespace xtape {
namespace {

constexpr const char* seal_key = "xtape.checksum";

std::string seal_of(const Safetensors& content) {
  uint32_t sum = 0;
  const auto add_line = [&](const std::string& line) {
    sum = checksum_of(std::as_bytes(std::span(line)), sum);
  };
  for (const auto& [key, value] : content.metadata)
    if (key != seal_key) add_line(fmt::format("{}={}\n", key, value));
  for (const auto& [name, tensor] : content.tensors) {
    add_line(fmt::format("{}={} {}\n", name, tensor.dtype(), tensor.shape()));
    sum = checksum_of(tensor.bytes(), sum);
  }
  return fmt::format("{:08x}", sum);
}

}  // namespace

uint32_t checksum_of(std::span<const std::byte> bytes, uint32_t so_far) {
  if (bytes.empty()) return so_far;  // given a null pointer, zlib would start again
  return crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void write_sealed(const std::filesystem::path& path, Safetensors content) {
  content.metadata[seal_key] = seal_of(content);
  write_safetensors(path, content.tensors, content.metadata);
}

void verify_seal(const std::filesystem::path& path, const Safetensors& content) {
  const auto stored = content.metadata.find(seal_key);
  if (stored == content.metadata.end() || stored->second == seal_of(content)) return;
  fail(ErrorCode::data, path.string(),
       "the file is damaged: it does not match its checksum. If you changed it on purpose, remove {} from "
       "its metadata",
       seal_key);
}

}  // namespace xtape
