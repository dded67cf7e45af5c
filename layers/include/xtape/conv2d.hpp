#pragma once

#include <xtape/image_layer.hpp>
#include <xtape/ops.hpp>

namespace xtape {

struct Conv2dOptions {
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d dilation = 1;
  int64_t groups = 1;
  bool bias = true;
};

/// A convolution, [B, H, W, in] to [B, H', W', out]. With one channel in, it also takes [B, H, W].
class Conv2d : public ConvolutionWeights {
 public:
  Conv2d(int64_t in, int64_t out, Size2d kernel, const Conv2dOptions& options = {})
      : ConvolutionWeights("conv2d", {in, out, {kernel.height, kernel.width}, options.groups, options.bias}),
        options_{options.stride, options.padding, options.dilation, options.groups} {}

  static Conv2d from_call(LayerCall& call) {
    const SlidingWindow window{call.integer("kernel"), call.integer("stride"), call.integer("padding"),
                               call.integer("dilation")};
    Shape images = call.input;
    if (images.size() == 3) images.push_back(1);
    call.output = window.slid_over("conv2d", images);
    call.set_width(call.integer("out"));
    call.streams = false;
    call.scratch = images.back();  // the padded input
    return {images.back(),
            call.integer("out"),
            window.kernel,
            {window.stride, window.padding, window.dilation, call.integer("groups"), call.flag("bias")}};
  }

  Tensor forward(const Tensor& x) const override {
    require_whole_images("conv2d");
    const bool grey = x.rank() == 3 && weight.shape()[1] * options_.groups == 1;
    return conv2d(grey ? unsqueeze(x, 3) : x, weight, bias, options_);
  }

 private:
  ConvolutionOptions options_;
};

}  // namespace xtape
