#pragma once

#include <xtape/image_layer.hpp>

namespace xtape {

struct Pool2dOptions {
  std::optional<Size2d> stride = {};  // the kernel, unless it is given
  Size2d padding = 0;
};

/// One number from each window of each channel.
template <Tensor (*pool)(const Tensor&, Size2d, std::optional<Size2d>, Size2d)>
class Pool2d : public Module {
 public:
  explicit Pool2d(Size2d kernel, const Pool2dOptions& options = {})
      : window_{kernel, options.stride.value_or(kernel), options.padding} {}

  static Pool2d from_call(LayerCall& call) {
    Pool2d layer(call.integer("kernel"),
                 {.stride = call.integer(call.is_none("stride") ? "kernel" : "stride"),
                  .padding = call.integer("padding")});
    call.output = layer.window_.pooled(call.operation.c_str(), call.input);
    call.streams = false;
    return layer;
  }

  Tensor forward(const Tensor& x) const override {
    require_whole_images("pooling");
    return pool(x, window_.kernel, window_.stride, window_.padding);
  }

 private:
  SlidingWindow window_;
};

using MaxPool2d = Pool2d<max_pool2d>;
using AvgPool2d = Pool2d<avg_pool2d>;

/// Each channel's mean: [B, H, W, C] to [B, C].
class GlobalPool : public Module {
 public:
  static GlobalPool from_call(LayerCall& call) {
    require_images("global_pool", call.input);
    call.output = {call.input[0], call.width()};
    call.streams = false;
    return {};
  }

  Tensor forward(const Tensor& x) const override {
    require_whole_images("global_pool");
    return global_pool(x);
  }
};

}  // namespace xtape
