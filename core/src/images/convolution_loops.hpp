#pragma once

#include "windows.hpp"

namespace xtape {

/// A convolution ties three arrays together: the images, a value for each window and output channel, and
/// the weight, here as [kernel height, kernel width, in / groups, out]. Each of these loops makes one of them
/// from the other two, so they serve for the gradients and for the transposed convolution as well.
/// Nothing here checks or records, and a bias may be undefined.
struct Convolution {
  Windows windows;
  int64_t groups;
  Size2d padding = 0;  // part of the windows' images

  /// Each window's weighted sums.
  Tensor collect(const Tensor& images, const Tensor& weight, const Tensor& bias = {}) const;
  /// Images to which each window has added its values, weighted, and without their padding.
  Tensor spread(const Tensor& values, const Tensor& weight, const Tensor& bias = {}) const;
  /// For each weight, the sum of its pixels times their windows' values.
  Tensor correlate(const Tensor& images, const Tensor& values) const;

 private:
  Tensor spread_by_collecting(const Tensor& values, const Tensor& weight, const Tensor& bias) const;
};

}  // namespace xtape
