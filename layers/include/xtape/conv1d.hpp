#pragma once

#include <cmath>

#include <xtape/check.hpp>
#include <xtape/nn.hpp>
#include <xtape/ops.hpp>
#include <xtape/registry.hpp>

namespace xtape {

struct Conv1dOptions {
  int64_t dilation = 1;
  bool causal = false;
};

/// A convolution along time, [B, T, in] to [B, T, out]. It sees zeros beyond a sequence's ends: on both
/// sides as with PyTorch's padding="same", or when causal on the left only.
class Conv1d : public Module {
 public:
  Conv1d(int64_t in, int64_t out, int64_t kernel, const Conv1dOptions& options = {}) : options_(options) {
    checked_size("conv1d", "dilation", options.dilation);
    const int64_t fan_in = checked_size("conv1d", "in", in) * checked_size("conv1d", "kernel", kernel);
    const double bound = 1 / std::sqrt(fan_in);
    weight = uniform_parameter({checked_size("conv1d", "out", out), in, kernel}, bound);
    bias = uniform_parameter({out}, bound);
  }

  static Conv1d from_call(LayerCall& call) {
    require_sequence("conv1d", call.input);
    call.set_width(call.integer("out"));
    call.streams = call.flag("causal");
    Conv1d layer(call.width(), call.integer("out"), call.integer("kernel"),
                 {.dilation = call.integer("dilation"), .causal = call.flag("causal")});
    call.scratch = call.width() * call.integer("kernel");
    return layer;
  }

  Tensor forward(const Tensor& x) const override {
    const int64_t in = weight.shape()[1], reach = options_.dilation * (weight.shape()[2] - 1);
    require(x.rank() == 3 && x.shape().back() == in, "conv1d", "expected [B, T, {}], got {}", in, x.shape());
    Tensor seen = zero_padding(x);
    if (Tensor* past = cache_slot("conv1d", options_.causal)) {
      if (past->defined()) seen = concat({*past, seen}, 1);
      *past = slice(seen, 1, std::max<int64_t>(seen.shape()[1] - reach, 0), seen.shape()[1]);
    }
    // With each window laid out as a row, the convolution is one matrix product.
    const int64_t length = x.shape()[1], start = seen.shape()[1] - length;
    const Tensor rows = windows(seen, start - (options_.causal ? reach : reach / 2), length);
    return linear(flatten(rows, 2), flatten(transpose(weight), 1), bias);
  }

  void members(Members& m) override {
    m("weight", weight);
    m("bias", bias);
  }

  Tensor weight;  // [out, in, kernel]
  Tensor bias;

 private:
  /// [B, count, kernel, in]: the windows that begin at first, first + 1, ...
  Tensor windows(const Tensor& x, int64_t first, int64_t count) const {
    const int64_t length = x.shape()[1];
    const Tensor taps = arange(weight.shape()[2], DType::int64) * options_.dilation + first;
    const Tensor positions = unsqueeze(arange(count, DType::int64), 1) + taps;
    // One row of zeros stands for every position outside, however far the dilation reaches.
    const Tensor inside = greater(positions, -1) * less(positions, length);
    const Tensor extended = concat({x, zeros(x.shape().with(1, 1), x.dtype())}, 1);
    return index_select(extended, 1, where(inside, positions, length));
  }

  Conv1dOptions options_;
};

}  // namespace xtape
