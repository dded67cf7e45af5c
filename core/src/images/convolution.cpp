#include <xtape/arrays.hpp>

#include "convolution_loops.hpp"
#include "ops/columns.hpp"

// Convolutions: their checks, their definitions in primitives, and their gradients.
namespace xtape {
namespace {

/// Checks the channels of x against a weight and a bias, and gives those of the result.
int64_t checked_channels(const char* name, const Tensor& x, const Tensor& weight, const Tensor& bias,
                         int64_t groups, bool transposed) {
  require_float(name, x);
  require_same_dtype(name, x, weight);
  require_same_dtype(name, x, bias);
  require(weight.rank() == x.rank() && weight.size() > 0, name,
          "the weight must have {} axes, none of them empty, got {}", x.rank(), weight.shape());
  require(groups > 0 && weight.shape()[0] % groups == 0, name,
          "the groups must divide the first axis of the weight {}, got {}", weight.shape(), groups);
  int64_t in = weight.shape()[1] * groups, out = weight.shape()[0];
  if (transposed) std::swap(in, out);
  require(x.shape().back() == in, name,
          "the weight {} takes {} channels, but the input {} has {}; channels are on the last axis",
          weight.shape(), in, x.shape(), x.shape().back());
  if (bias.defined()) {
    require(bias.shape() == Shape{out}, name, "the bias is {}, but the weight {} gives {} channels",
            bias.shape(), weight.shape(), out);
  }
  return out;
}

/// A weight [out, in / groups, height, width] as a matrix for each group: [groups, out / groups, taps · in].
Tensor group_matrices(const Tensor& weight, int64_t groups) {
  return reshape(permute(weight, {0, 2, 3, 1}), {groups, weight.shape()[0] / groups, -1});
}

/// With each window laid out as a row, a convolution is one matrix product for each group.
Tensor convolution_definition(const Windows& windows, const Tensor& x, const Tensor& weight, int64_t groups) {
  const Tensor seen =
      reshape(windows.unfold(x), {windows.count(), windows.taps(), groups, weight.shape()[1]});
  const Tensor rows = flatten(permute(seen, {2, 0, 1, 3}), 2);
  const Tensor y = matmul(rows, transpose(group_matrices(weight, groups)));
  return reshape(transpose(y, 0, 1), windows.result(weight.shape()[0]));
}

/// The same steps backwards.
Tensor transposed_definition(const Windows& windows, const Tensor& x, const Tensor& weight, int64_t groups) {
  const Tensor by_group = transpose(reshape(x, {windows.count(), groups, weight.shape()[0] / groups}), 0, 1);
  const Tensor rows = matmul(by_group, group_matrices(weight, groups));
  const Tensor seen = reshape(rows, {groups, windows.count(), windows.taps(), weight.shape()[1]});
  return windows.fold(permute(seen, {1, 2, 0, 3}));
}

/// On images that have their padding or, if it is transposed, to images that still have it.
Tensor run(const char* name, const Convolution& convolution, bool transposed, const Tensor& x,
           const Tensor& weight, const Tensor& bias) {
  if (prefer_definition() || x.size() == 0) {
    const auto definition = transposed ? transposed_definition : convolution_definition;
    const Tensor y = definition(convolution.windows, x, weight, convolution.groups);
    return bias.defined() ? y + bias : y;
  }
  const Tensor by_tap = permute(weight, {2, 3, 1, 0});
  Tensor y = transposed ? convolution.spread(x, by_tap, bias) : convolution.collect(x, by_tap, bias);
  const auto backward = [convolution, transposed](auto& g, auto& gradients, auto& x, auto& by_tap) {
    if (gradients.needs(2)) gradients.give(2, ColumnPasses(g, g.shape().back()).sums());
    if (gradients.needs(1))
      gradients.give(1, transposed ? convolution.correlate(g, x) : convolution.correlate(x, g));
    if (gradients.needs(0))
      gradients.give(0, transposed ? convolution.collect(g, by_tap) : convolution.spread(g, by_tap));
  };
  const Tensor needed_x = recording(weight) ? x : Tensor();
  record_jointly(name, y, saved(needed_x, by_tap), inputs(x, by_tap, bias), backward);
  return y;
}

Tensor convolve(const char* name, const Tensor& x, const Tensor& weight, const Tensor& bias,
                const ConvolutionOptions& options) {
  const SlidingWindow window{
      {weight.shape()[2], weight.shape()[3]}, options.stride, options.padding, options.dilation};
  const Shape result = window.slid_over(name, x.shape());
  // Several outputs from each channel alone: with the channels repeated it is depthwise, and fills the SIMD
  // lanes.
  constexpr int64_t fills_lanes = 8;
  if (const int64_t out = weight.shape()[0], each = out / options.groups;
      options.groups > 1 && weight.shape()[1] == 1 && each > 1 && each < fills_lanes) {
    const Tensor channels = repeat_interleave(arange(options.groups, DType::int64), each);
    return convolve(name, index_select(x, 3, channels), weight, bias,
                    {options.stride, options.padding, options.dilation, out});
  }
  const Tensor padded = with_border(x, options.padding);
  if (window.kernel == 1 && window.stride == 1 && options.groups == 1)
    return linear(padded, flatten(weight, 1), bias);
  return run(name, {{padded.shape(), result, window}, options.groups}, false, padded, weight, bias);
}

}  // namespace

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvolutionOptions& options) {
  require_images("conv2d", x.shape());
  checked_channels("conv2d", x, weight, bias, options.groups, false);
  return convolve("conv2d", x, weight, bias, options);
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t stride, int64_t padding,
              int64_t dilation, int64_t groups) {
  require(x.rank() == 3, "conv1d", "expected sequences [B, T, C], got {}", x.shape());
  checked_channels("conv1d", x, weight, bias, groups, false);
  // A sequence is an image one pixel wide.
  const ConvolutionOptions options{{stride, 1}, {padding, 0}, {dilation, 1}, groups};
  return squeeze(convolve("conv1d", unsqueeze(x, 2), unsqueeze(weight, 3), bias, options), 2);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias, Size2d stride,
                        Size2d padding, Size2d output_padding, int64_t groups, Size2d dilation) {
  const char* const name = "conv_transpose2d";
  require_images(name, x.shape());
  const int64_t out = checked_channels(name, x, weight, bias, groups, true);
  const SlidingWindow window{{weight.shape()[2], weight.shape()[3]}, stride, padding, dilation};
  const Shape result = window.spread_from(name, x.shape(), output_padding);
  const Shape uncut{result[0], result[1] + 2 * padding.height, result[2] + 2 * padding.width, out};
  const Tensor y = run(name, {{uncut, x.shape(), window}, groups}, true, x, weight, bias);
  return with_border(y, {-padding.height, -padding.width});
}

}  // namespace xtape
