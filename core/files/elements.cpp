#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include <xtape/check.hpp>
#include <xtape/runtime.hpp>

#include "formats.hpp"

namespace xtape {
namespace detail {
namespace {

float from_half(uint16_t bits) {
  const uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
  const uint32_t wide_exponent = exponent == 31 ? 255 : exponent + (127 - 15);
  const float size = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                   : std::bit_cast<float>(wide_exponent << 23 | fraction << 13);
  return bits >> 15 ? -size : size;
}

float from_brain_float(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

int64_t from_unsigned(uint64_t value) {
  if (value >> 63) fail(ErrorCode::data, "read", "the stored value {} does not fit in int64", value);
  return static_cast<int64_t>(value);
}

struct Widening {
  const std::byte* from;
  int64_t count;
  std::byte* to;
  bool swap;

  template <class In, class Out = Stored<In>, class Convert = std::identity>
  void as(Convert convert = {}) const {
    for (int64_t i = 0, n = count; i < n; ++i) {
      std::array<std::byte, sizeof(In)> bytes;
      std::memcpy(bytes.data(), from + i * sizeof(In), sizeof(In));
      if (swap) std::reverse(bytes.begin(), bytes.end());
      reinterpret_cast<Out*>(to)[i] =
          convert(std::bit_cast<In>(bytes));  // NOLINT(bugprone-signed-char-misuse)
    }
  }
};

}  // namespace

Shape checked_shape(const std::vector<uint64_t>& extents, std::string_view source) {
  if (extents.size() > Shape::max_rank) fail(ErrorCode::data, source, "a shape is past the limit of 8 axes");
  uint64_t room = std::numeric_limits<int64_t>::max() / 8;
  for (uint64_t extent : extents) room /= std::max<uint64_t>(extent, 1);
  if (room == 0) fail(ErrorCode::data, source, "a shape has so many elements that their number overflows");
  return extents;
}

void check_fits_memory(double bytes, std::string_view source) {
  if (bytes <= static_cast<double>(memory_limit())) return;
  fail(ErrorCode::data, source, "its contents take {:.0f} MB, past the memory limit of {} MB", bytes / 1e6,
       memory_limit() / 1'000'000);
}

void widen(ElementType type, const std::byte* from, int64_t count, std::byte* to) {
  const Widening run{from, count, to, type.big_endian};
  switch (type.kind) {
    case ElementType::boolean:
      return run.as<uint8_t>([](uint8_t byte) { return byte != 0; });
    case ElementType::brain_float:
      return run.as<uint16_t, float>(from_brain_float);
    case ElementType::floating:
      if (type.size == 2) return run.as<uint16_t, float>(from_half);
      return type.size == 4 ? run.as<float>() : run.as<double>();
    case ElementType::signed_integer:
      if (type.size <= 2) return type.size == 1 ? run.as<int8_t>() : run.as<int16_t>();
      return type.size == 4 ? run.as<int32_t>() : run.as<int64_t>();
    case ElementType::unsigned_integer:
      if (type.size <= 2) return type.size == 1 ? run.as<uint8_t>() : run.as<uint16_t>();
      return type.size == 4 ? run.as<uint32_t>() : run.as<uint64_t>(from_unsigned);
  }
}

}  // namespace detail

DType ElementType::dtype() const {
  if (kind != floating && kind != brain_float) return DType::int64;
  return size == 8 ? DType::float64 : DType::float32;
}

Tensor PackedArray::unpack() const {
  detail::check_fits_memory(static_cast<double>(shape.elements() * size_of(type.dtype())), "unpack");
  Tensor out = empty(shape, type.dtype());
  detail::widen(type, bytes.data(), out.size(), out.mutable_bytes().data());
  return out;
}

Tensor PackedArray::unpack(std::span<const int64_t> rows) const {
  Tensor out = empty(shape.with(0, std::ssize(rows)), type.dtype());
  const int64_t width = shape.row_elements();
  std::byte* to = out.mutable_bytes().data();
  for (int64_t row : rows) {
    require(row >= 0 && row < shape[0], "unpack", "row {} is outside an array of shape {}", row, shape);
    detail::widen(type, bytes.data() + row * width * type.size, width, to);
    to += width * size_of(out.dtype());
  }
  return out;
}

}  // namespace xtape
