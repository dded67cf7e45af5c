#pragma once

#include <xtape/image_layer.hpp>

namespace xtape {

struct ConvTranspose2dOptions {
  Size2d stride = 1;
  Size2d padding = 0;         // cut from each side of the result
  Size2d output_padding = 0;  // added at its bottom and right
  int64_t groups = 1;
  bool bias = true;
  Size2d dilation = 1;
};

/// Spreads each pixel over a window, so that a stride makes the images larger.
class ConvTranspose2d : public ConvolutionWeights {
 public:
  ConvTranspose2d(int64_t in, int64_t out, Size2d kernel, const ConvTranspose2dOptions& options = {})
      : ConvolutionWeights("conv_transpose2d",
                           {in, out, {kernel.height, kernel.width}, options.groups, options.bias, true}),
        options_(options) {}

  static ConvTranspose2d from_call(LayerCall& call) {
    const ConvTranspose2dOptions options{
        call.integer("stride"), call.integer("padding"), call.integer("output_padding"),
        call.integer("groups"), call.flag("bias"),       call.integer("dilation")};
    const SlidingWindow window{call.integer("kernel"), options.stride, options.padding, options.dilation};
    call.output = window.spread_from("conv_transpose2d", call.input, options.output_padding);
    call.set_width(call.integer("out"));
    call.streams = false;
    return {call.width(), call.integer("out"), window.kernel, options};
  }

  Tensor forward(const Tensor& x) const override {
    require_whole_images("conv_transpose2d");
    return conv_transpose2d(x, weight, bias, options_.stride, options_.padding, options_.output_padding,
                            options_.groups, options_.dilation);
  }

 private:
  ConvTranspose2dOptions options_;
};

}  // namespace xtape
