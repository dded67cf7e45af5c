#pragma once

#include <xtape/images.hpp>

#include "ops/common.hpp"

namespace xtape {

/// E_CONSTRAINT unless both numbers are from `least` to 2147483647, so that a product of two cannot overflow.
void require_size(const char* operation, const char* name, Size2d size, int64_t least = 1);

/// Adds a border to images or, if it is negative, cuts one off.
Tensor with_border(const Tensor& images, Size2d border, double value = 0);

/// Distances in elements.
using Offsets = pool::Vector<int64_t>;

/// All the places of a window on images that have their padding already. A place is a pixel of the result,
/// and a tap is a pixel of the window.
struct Windows {
  Shape images;  // [B, H, W, C]
  Size2d places, kernel, stride, dilation;

  Windows(const Shape& images, const Shape& result, const SlidingWindow& window)
      : images(images),
        places(result[1], result[2]),
        kernel(window.kernel),
        stride(window.stride),
        dilation(window.dilation) {}

  int64_t taps() const { return kernel.height * kernel.width; }
  /// Of the whole batch.
  int64_t count() const { return images[0] * places.height * places.width; }
  Shape result(int64_t channels) const { return {images[0], places.height, places.width, channels}; }

  /// Writes where some of the windows start in the images.
  void find_starts(int64_t first, int64_t count, int64_t* starts) const;
  /// From a window's start to the first `channels` channels of each of its taps.
  Offsets tap_offsets(int64_t channels) const;

  /// [count, taps, C]: a copy of what each window sees. Differentiable, as is the next.
  Tensor patches_of(const Tensor& x) const;
  /// The reverse: images to which every window has added its values.
  Tensor sum_of_patches(const Tensor& seen) const;

 private:
  Tensor pixel_numbers() const;
};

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
