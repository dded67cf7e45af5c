// Operations that xtape's own libraries share, and that are not part of its interface.
#pragma once

#include <functional>
#include <span>

#include <xtape/runtime.hpp>
#include <xtape/tensor.hpp>

namespace xtape {

/// g · slope, but zero wherever the slope is, even if g is infinite.
Tensor chain(const Tensor& g, const Tensor& slope);
/// Undoes a broadcast by summing.
Tensor sum_to(const Tensor& x, const Shape& shape);
/// scale · Σ x², in one pass.
Tensor sum_of_squares(const char* name, const Tensor& x, const Axes& axes, bool keepdims, double scale);
/// Matrices [..., m, k] times [..., k, n], either of which may be stored transposed.
Tensor product(const char* name, const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b,
               Precision precision = product_precision());

// How Optimizer shares out many updates that are each too short to share.
namespace detail {

struct UpdateJob {
  size_t number;
  const Tensor* parameter;
  double nanoseconds;
};

/// Calls `update(number)` for each job, and for several at once where that is safe and worth it.
void update_side_by_side(std::span<const UpdateJob> jobs, const std::function<void(size_t)>& update);

}  // namespace detail
}  // namespace xtape
