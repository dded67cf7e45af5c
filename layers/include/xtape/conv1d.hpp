#pragma once

#include <xtape/arrays.hpp>
#include <xtape/check.hpp>
#include <xtape/detail/tracing.hpp>
#include <xtape/image_layer.hpp>
#include <xtape/nn.hpp>
#include <xtape/ops.hpp>

namespace xtape {

struct Conv1dOptions {
  int64_t dilation = 1;
  bool causal = false;
  int64_t stride = 1;
  /// Zeros on each side, as PyTorch counts them, in place of those that keep the length.
  std::optional<int64_t> padding = {};
  int64_t groups = 1;
  bool bias = true;
};

/// A convolution along time, [B, T, in] to [B, ⌈T / stride⌉, out]. It sees zeros beyond a sequence's ends: on
/// both sides as with PyTorch's padding="same", or when causal on the left only.
class Conv1d : public ConvolutionWeights {
 public:
  Conv1d(int64_t in, int64_t out, int64_t kernel, const Conv1dOptions& options = {})
      : ConvolutionWeights("conv1d", {in, out, {kernel}, options.groups, options.bias}), options_(options) {
    checked_size("conv1d", "dilation", options.dilation);
    checked_size("conv1d", "stride", options.stride);
    require(!options.causal || !options.padding, "conv1d", "a causal layer chooses its own padding");
  }

  static Conv1d from_call(LayerCall& call) {
    require_sequence("conv1d", call.input);
    Conv1dOptions options{.dilation = call.integer("dilation"),
                          .causal = call.flag("causal"),
                          .stride = call.integer("stride"),
                          .groups = call.integer("groups"),
                          .bias = call.flag("bias")};
    if (!call.is_none("padding")) options.padding = call.integer("padding");
    call.set_width(call.integer("out"));
    Conv1d layer(call.width(), call.integer("out"), call.integer("kernel"), options);
    call.output[1] = detail::divide_up(call.input[1], options.stride);
    if (options.padding) {
      const SlidingWindow window{
          {call.integer("kernel"), 1}, options.stride, {*options.padding, 0}, options.dilation};
      call.output[1] = window.slid_over("conv1d", {call.input[0], call.input[1], 1, call.width()})[1];
    }
    call.streams = layer.streams();
    call.scratch = call.width();  // the padded input
    return layer;
  }

  Tensor forward(const Tensor& x) const override {
    const int64_t in = weight.shape()[1] * options_.groups, gaps = weight.shape()[2] - 1;
    require(x.rank() == 3 && x.shape().back() == in, "conv1d", "expected [B, T, {}], got {}", in, x.shape());
    const bool keeps_length =
        options_.stride == 1 && (!options_.padding || 2 * *options_.padding == gaps * options_.dilation);
    require(keeps_length || !lengths_for(x).defined(), "conv1d",
            "its stride or padding changes the sequences' lengths, so call it without lengths");
    Tensor seen = zero_padding(x);
    if (Tensor* past = cache_slot("conv1d", streams())) {
      // A traced state cannot grow, so it starts with the zeros that come before the sequence.
      if (tracing() && !past->defined())
        *past = zeros(x.shape().with(1, gaps * options_.dilation), x.dtype());
      if (past->defined()) seen = concat({*past, seen}, 1);
      *past =
          slice(seen, 1, std::max<int64_t>(seen.shape()[1] - gaps * options_.dilation, 0), seen.shape()[1]);
    }
    if (x.shape()[1] == 0) return slice(convolve(pad(x, {0, 0, gaps + 1, 0}), 0, 1), 1, 0, 0);
    if (options_.padding) return convolve(seen, *options_.padding, options_.dilation);

    // Taps that are further apart than this see only zeros, so the padding need be no longer. A trace must
    // hold for any length.
    const int64_t dilation = tracing() ? options_.dilation : std::min(options_.dilation, 2 * seen.shape()[1]);
    const int64_t reach = gaps * dilation;
    const int64_t before = options_.causal ? reach : reach / 2, cached = seen.shape()[1] - x.shape()[1];
    return convolve(pad(seen, {0, 0, before - cached, reach - before}), 0, dilation);
  }

 private:
  bool streams() const { return options_.causal && options_.stride == 1; }
  Tensor convolve(const Tensor& x, int64_t padding, int64_t dilation) const {
    return conv1d(x, weight, bias, options_.stride, padding, dilation, options_.groups);
  }

  Conv1dOptions options_;
};

}  // namespace xtape
