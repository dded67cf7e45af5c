#pragma once

#include <optional>

#include <xtape/tensor.hpp>

// Convolutions, pooling and their kin. Images are [B, H, W, C], and weights have PyTorch's shapes.
namespace xtape {

/// A height and a width, or one number for both.
struct Size2d {
  Size2d(int64_t both) : height(both), width(both) {}
  Size2d(int64_t height, int64_t width) : height(height), width(width) {}
  bool operator==(const Size2d&) const = default;
  int64_t height, width;
};

struct ConvolutionOptions {
  Size2d stride = 1;
  Size2d padding = 0;   // zeros on each side
  Size2d dilation = 1;  // from one tap of the kernel to the next
  int64_t groups = 1;   // each group of outputs sees only its own group of inputs
};

/// For a weight [out, in / groups, kernel height, kernel width]. The bias may be undefined.
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvolutionOptions& options = {});
inline Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, Size2d stride,
                     Size2d padding = 0, Size2d dilation = 1, int64_t groups = 1) {
  return conv2d(x, weight, bias, ConvolutionOptions{stride, padding, dilation, groups});
}
/// Along the time of [B, T, in], for a weight [out, in / groups, kernel].
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, int64_t stride = 1,
              int64_t padding = 0, int64_t dilation = 1, int64_t groups = 1);
/// Spreads each pixel over a window, for a weight [in, out / groups, kernel height, kernel width]. `padding`
/// is cut from each side of the result, and `output_padding` is added at its bottom and right.
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, Size2d stride = 1,
                        Size2d padding = 0, Size2d output_padding = 0, int64_t groups = 1,
                        Size2d dilation = 1);

/// The stride is the kernel unless it is given. Of equal maxima, the first gets the gradient.
Tensor max_pool2d(const Tensor& x, Size2d kernel, std::optional<Size2d> stride = {}, Size2d padding = 0);
/// The padding counts as zeros.
Tensor avg_pool2d(const Tensor& x, Size2d kernel, std::optional<Size2d> stride = {}, Size2d padding = 0);
/// Each channel's mean: [B, H, W, C] to [B, C].
Tensor global_pool(const Tensor& x);
/// Repeats each pixel, as PyTorch's mode "nearest" does.
Tensor upsample(const Tensor& x, Size2d scale);

/// Normalises each example of [B, ..., C] over its positions and each group of channels. The weight and the
/// bias may be undefined.
Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);

/// E_CONSTRAINT unless the shape is [B, H, W, C].
void require_images(const char* operation, const Shape& shape);

/// How a kernel moves over images. A layer learns its output's shape from this, before it has an input.
struct SlidingWindow {
  Size2d kernel, stride = 1, padding = 0, dilation = 1;
  bool operator==(const SlidingWindow&) const = default;

  /// The shape of `images` with one pixel for each place of the window. E_CONSTRAINT if there is none.
  Shape slid_over(const char* operation, const Shape& images) const;
  /// The same for pooling, where no window may lie wholly in the padding.
  Shape pooled(const char* operation, const Shape& images) const;
  /// The shape of `images` after a transposed convolution.
  Shape spread_from(const char* operation, const Shape& images, Size2d output_padding = 0) const;
};

}  // namespace xtape
