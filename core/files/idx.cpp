// The IDX format of MNIST: two zero bytes, a type, a rank, big-endian extents, big-endian elements.
#include <xtape/check.hpp>

#include "formats.hpp"

namespace xtape {
namespace detail {
namespace {

const std::map<char, ElementType>& idx_types() {
  using E = ElementType;
  // Never destroyed, so that the destructor of a static may still read files.
  static const auto& types =
      *new std::map<char, E>{{0x08, {E::unsigned_integer, 1}},     {0x09, {E::signed_integer, 1}},
                             {0x0B, {E::signed_integer, 2, true}}, {0x0C, {E::signed_integer, 4, true}},
                             {0x0D, {E::floating, 4, true}},       {0x0E, {E::floating, 8, true}}};
  return types;
}

}  // namespace

bool starts_idx(std::string_view start) {
  return start.size() == 4 && start[0] == 0 && start[1] == 0 && idx_types().contains(start[2]);
}

PackedArray read_idx_after(std::string_view start, ArrayReader& reader) {
  if (!starts_idx(start)) fail(ErrorCode::data, reader.name(), "not an IDX file");
  std::vector<uint64_t> extents(static_cast<uint8_t>(start[3]));
  for (uint64_t& extent : extents) {
    for (char byte : reader.read(4)) extent = extent << 8 | static_cast<uint8_t>(byte);
  }
  return reader.read_elements(idx_types().at(start[2]), checked_shape(extents, reader.name()));
}

}  // namespace detail

Tensor read_idx(const std::filesystem::path& path) {
  detail::ArrayReader reader(path);
  return detail::read_idx_after(reader.read_some(4), reader).unpack();
}

}  // namespace xtape
