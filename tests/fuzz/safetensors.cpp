#include <algorithm>

#include <xtape/files.hpp>

#include "fuzz.hpp"

void fuzz(std::string_view input) {
  attempt([&] { xtape::read_safetensors(as_file(input)); });
  // Mutations seldom keep the header's length right, so also take the first line as the header.
  const uint64_t size = std::min(input.find('\n'), input.size());
  const auto file =
      as_file(std::string(reinterpret_cast<const char*>(&size), 8).append(input).erase(8 + size, 1));
  for (const auto& [name, tensor] : xtape::read_safetensors(file).tensors) {
    expect(xtape::read_safetensors_header(file).shapes.at(name) == tensor.shape());
  }
}
