#pragma once

#include <xtape/tensor.hpp>

// A table that only sparse embeddings read has a gradient in just the rows that they took. `grad()` spreads
// it over the table's whole shape. These functions do not, so their time does not grow with the table.
namespace xtape {

struct SparseGradient {
  /// The gradient of `rows` or, without them, of the whole tensor. Undefined if there is no gradient.
  Tensor values = {};
  /// int64 positions along the first axis, or undefined.
  Tensor rows = {};
};

/// The gradient, to be read. Its rows, if it is sparse, are distinct and ascending.
SparseGradient sparse_grad(const Tensor& x);
/// Replaces the gradient. The rows may come in any order, and the values of a repeated one add up.
void set_sparse_grad(const Tensor& x, const SparseGradient& gradient);

/// Overwrites the given rows of `x` with those of `values`. Like `assign`, it is never recorded.
void assign_rows(const Tensor& x, const Tensor& rows, const Tensor& values);

}  // namespace xtape
