#pragma once

#include <xtape/tensor.hpp>

#include "kernels/table.hpp"

// The one loop behind all broadcasting, permuting and slicing. Nothing here checks or records.
namespace xtape {

/// A way to walk a tensor's elements: a first element, and a step in elements for each axis.
struct Strided {
  /// Walks `x` as if it had been broadcast to `shape`.
  Strided(const Tensor& x, const Shape& shape);
  explicit Strided(const Tensor& x) : Strided(x, x.shape()) {}
  /// The same walk, starting further along one axis.
  Strided from(int axis, int64_t start) const;

  void* data;
  int64_t offset = 0;
  Shape strides;
};

/// out = operation(inputs...) over `shape`. `out` may be one of the inputs.
void zip(kernels::Zip operation, DType dtype, const Shape& shape, const Strided& out,
         std::span<const Strided> inputs);

/// The same on whole tensors, broadcast to the shape of the result.
void zip_into(const Tensor& out, kernels::Zip operation, std::initializer_list<const Tensor*> inputs);
Tensor zip(kernels::Zip operation, const Shape& shape, std::initializer_list<const Tensor*> inputs);

}  // namespace xtape
