#include <xtape/files.hpp>

#include "fuzz.hpp"

void fuzz(std::string_view input) {
  const auto file = as_file(input);
  const xtape::Tensor tensor = xtape::read_idx(file);
  expect(xtape::is_array_file(file) && xtape::read_packed_array(file).shape == tensor.shape());
}
