#pragma once

#include "common.hpp"

namespace xtape {

/// The passes of batch and group normalisation over x [..., C]. Nothing here checks or records.
class ColumnPasses {
 public:
  /// `per_column` is the shape of the statistics: [C] for all rows together, or [B, C] for each example.
  ColumnPasses(const Tensor& x, const Shape& per_column);

  /// Σ x.
  Tensor sums() const;
  /// Σ (x - mean)².
  Tensor squares(const Tensor& mean) const;
  struct GradientSums {
    Tensor plain, centered;  // Σ g, and Σ (x - mean) · g
  };
  GradientSums gradient_sums(const Tensor& mean, const Tensor& g) const;
  /// (x - mean) · scale + shift + g · g_scale. It overwrites a g that nothing else can see.
  Tensor affine(const Tensor& mean, const Tensor& scale, const Tensor& shift, const Tensor& g = {},
                const Tensor& g_scale = {}) const;

 private:
  struct Block {
    int64_t number, rows;
    int64_t first, first_column;  // its first element in x, and in a widened statistic
  };
  template <class Body>
  void each_block(Body body) const;
  template <class T>
  kernels::Centered<T> centered(const Block& block, const Tensor& mean, const Tensor& g) const;
  Tensor widened(const Tensor& per_column) const;
  Tensor terms() const;
  Tensor total(const Tensor& terms) const;

  const Tensor& x_;
  Shape per_column_;
  int64_t examples_;
  int64_t joined_ = 1;             // rows of x that are taken as one
  int64_t rows_, width_, blocks_;  // of an example, after joining
};

}  // namespace xtape
