#include <xtape/arrays.hpp>

#include "ops/columns.hpp"
#include "windows.hpp"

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
      reshape(windows.patches_of(x), {windows.count(), windows.taps(), groups, weight.shape()[1]});
  const Tensor rows = flatten(permute(seen, {2, 0, 1, 3}), 2);
  const Tensor y = matmul(rows, transpose(group_matrices(weight, groups)));
  return reshape(transpose(y, 0, 1), windows.result(weight.shape()[0]));
}

/// The same steps backwards.
Tensor transposed_definition(const Windows& windows, const Tensor& x, const Tensor& weight, int64_t groups) {
  const Tensor by_group = transpose(reshape(x, {windows.count(), groups, weight.shape()[0] / groups}), 0, 1);
  const Tensor rows = matmul(by_group, group_matrices(weight, groups));
  const Tensor seen = reshape(rows, {groups, windows.count(), windows.taps(), weight.shape()[1]});
  return windows.sum_of_patches(permute(seen, {1, 2, 0, 3}));
}

/// A convolution or its transpose. The gradient of each, for its input, is the other.
Tensor run(const char* name, const Convolution& convolution, bool transposed, const Tensor& x,
           const Tensor& weight, const Tensor& bias) {
  const auto& [windows, groups, padding] = convolution;
  if (prefer_definition() || x.size() == 0) {
    const Tensor y = transposed ? with_border(transposed_definition(windows, x, weight, groups),
                                              {-padding.height, -padding.width})
                                : convolution_definition(windows, with_border(x, padding), weight, groups);
    return bias.defined() ? y + bias : y;
  }
  const Tensor by_tap = permute(weight, {2, 3, 1, 0}), kernel = as_operand(by_tap),
               input = as_operand(transposed ? x : with_border(detach(x), padding));
  Tensor y = transposed ? convolution.spread(input, kernel, bias) : convolution.collect(input, kernel, bias);
  const auto backward = [convolution, transposed](auto& g, auto& gradients, auto& input, auto& kernel) {
    const Tensor output = as_operand(transposed ? with_border(g, convolution.padding) : g);
    if (gradients.needs(2)) gradients.give(2, ColumnPasses(g, g.shape().back()).sums());
    const Tensor &images = transposed ? output : input, &values = transposed ? input : output;
    if (gradients.needs(1)) gradients.give(1, convolution.correlate(images, values));
    if (!gradients.needs(0)) return;
    gradients.give(0, transposed ? convolution.collect(images, kernel) : convolution.spread(values, kernel));
  };
  const Tensor needed_input = recording(weight) ? input : Tensor();
  record_jointly(name, y, saved(needed_input, kernel), inputs(x, by_tap, bias), backward);
  return y;
}

/// For a window that makes `values` from `images`.
Convolution convolution_of(const SlidingWindow& window, int64_t groups, Shape images, const Shape& values) {
  images[1] += 2 * window.padding.height;
  images[2] += 2 * window.padding.width;
  return {{images, values, window}, groups, window.padding};
}

/// The kernels lay a group's outputs along the SIMD lanes. Where there are too few to fill them, another
/// operation with the same result can be several times as fast; otherwise this is undefined.
Tensor in_wider_form(const char* name, const SlidingWindow& window, int64_t groups, const Shape& result,
                     const Tensor& x, const Tensor& weight, const Tensor& bias) {
  constexpr int64_t lanes = 8;
  const int64_t in = weight.shape()[1], out = result.back() / groups;
  if (groups > 1 && in == 1 && out > 1 && out < lanes) {
    // With each channel repeated, it is depthwise.
    const Tensor repeated = index_select(x, 3, repeat_interleave(arange(groups, DType::int64), out));
    return run(name, convolution_of(window, result.back(), repeated.shape(), result), false, repeated, weight,
               bias);
  }
  // With the kernel turned about it is a transposed convolution, whose lanes hold inputs or a row of taps.
  const Size2d cut(x.shape()[1] - result[1] + window.padding.height,
                   x.shape()[2] - result[2] + window.padding.width);
  if (groups == 1 && in >= lanes && 2 * out <= lanes && window.stride == 1 && cut.height >= 0 &&
      cut.width >= 0) {
    const SlidingWindow turned{window.kernel, 1, cut, window.dilation};
    return run(name, convolution_of(turned, 1, result, x.shape()), true, x,
               flip(transpose(weight, 0, 1), {2, 3}), bias);
  }
  return {};
}

Tensor convolve(const char* name, const Tensor& x, const Tensor& weight, const Tensor& bias,
                const ConvolutionOptions& options) {
  const SlidingWindow window{
      {weight.shape()[2], weight.shape()[3]}, options.stride, options.padding, options.dilation};
  const Shape result = window.slid_over(name, x.shape()).with(3, weight.shape()[0]);
  if (tracing()) return trace::conv2d(x, weight, bias, options);
  if (window.kernel == 1 && window.stride == 1 && options.groups == 1)
    return linear(with_border(x, options.padding), flatten(weight, 1), bias);
  if (!prefer_definition()) {
    if (Tensor y = in_wider_form(name, window, options.groups, result, x, weight, bias); y.defined())
      return y;
  }
  return run(name, convolution_of(window, options.groups, x.shape(), result), false, x, weight, bias);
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
  const Shape result = window.spread_from(name, x.shape(), output_padding).with(3, out);
  if (tracing()) return trace::conv_transpose2d(x, weight, bias, window, output_padding, groups);
  return run(name, convolution_of(window, groups, result, x.shape()), true, x, weight, bias);
}

}  // namespace xtape
