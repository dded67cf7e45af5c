#include <xtape/parameters.hpp>

#include <limits>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>

#include "description/planning.hpp"

namespace xtape {

Tensor parameter(const Tensor& values) {
  Tensor leaf = detach(values).requires_grad(true);
  leaf.mark_as_parameter();
  return leaf;
}

Tensor full_parameter(const Shape& shape, double value) {
  return parameter(full(detail::Planning::allocated(shape), value));
}

Tensor uniform_parameter(const Shape& shape, double bound) {
  Tensor values = rand(detail::Planning::allocated(shape));
  values -= 0.5;
  return parameter(values * (2 * bound));
}

Tensor normal_parameter(const Shape& shape, double deviation) {
  return parameter(randn(detail::Planning::allocated(shape)) * deviation);
}

bool is_sound(const Tensor& values, bool is_parameter) {
  return values.dtype() == DType::int64 || all_finite(is_parameter ? values : maximum(detach(values), 0));
}

int64_t checked_size(std::string_view operation, std::string_view name, int64_t size) {
  constexpr int64_t largest = std::numeric_limits<int32_t>::max();
  require(size >= 1 && size <= largest, operation, "{} must be 1 to {}, got {}", name, largest, size);
  return size;
}

void require_sequence(std::string_view operation, const Shape& input) {
  require(input.size() == 3, operation, "expected sequences [B, T, D], got {}", input);
}

}  // namespace xtape
