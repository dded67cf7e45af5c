#pragma once

#include <xtape/image_layer.hpp>

namespace xtape {

/// Repeats each pixel `scale` times, down and across.
class Upsample : public Module {
 public:
  explicit Upsample(Size2d scale) : scale_(scale) {}

  static Upsample from_call(LayerCall& call) {
    const int64_t scale = checked_size("upsample", "scale", call.integer("scale"));
    call.output = SlidingWindow{.kernel = scale, .stride = scale}.spread_from("upsample", call.input);
    call.streams = false;
    return Upsample(scale);
  }

  Tensor forward(const Tensor& x) const override {
    require_whole_images("upsample");
    return upsample(x, scale_);
  }

 private:
  Size2d scale_;
};

}  // namespace xtape
