// What the tensor formats share: checking a declared shape, and widening stored elements.
#pragma once

#include <bit>
#include <string_view>
#include <vector>

#include <xtape/files.hpp>

namespace xtape::detail {

static_assert(std::endian::native == std::endian::little, "tensors are written as they lie in memory");

/// E_DATA for too many axes, or for so many elements that a count of their bytes could overflow.
Shape checked_shape(const std::vector<uint64_t>& extents, std::string_view source);

/// E_DATA unless the process may use that much memory.
void check_fits_memory(double bytes, std::string_view source);

/// Writes `count` elements of `type.dtype()`.
void widen(ElementType type, const std::byte* from, int64_t count, std::byte* to);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace xtape::detail
