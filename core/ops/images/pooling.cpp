#include <xtape/arrays.hpp>

#include "windows.hpp"

// Making images smaller and larger.
namespace xtape {

Tensor avg_pool2d(const Tensor& x, Size2d kernel, std::optional<Size2d> stride, Size2d padding) {
  require_float("avg_pool2d", x);
  const SlidingWindow window{kernel, stride.value_or(kernel), padding};
  const Shape result = window.pooled("avg_pool2d", x.shape());
  if (!tracing() && padding == 0 && kernel == Size2d(x.shape()[1], x.shape()[2]))
    return reshape(global_pool(x), result);
  // A convolution of each channel by itself, with equal weights.
  const int64_t channels = result.back();
  const Tensor weight =
      full({channels, 1, kernel.height, kernel.width}, 1.0 / (kernel.height * kernel.width), x.dtype());
  return conv2d(x, weight, {}, {.stride = window.stride, .padding = padding, .groups = channels});
}

Tensor global_pool(const Tensor& x) {
  require_float("global_pool", x);
  require_images("global_pool", x.shape());
  return mean(x, {1, 2});
}

Tensor upsample(const Tensor& x, Size2d scale) {
  require_images("upsample", x.shape());
  require_size("upsample", "the scale", scale);
  const Tensor columns = repeat_interleave(arange(x.shape()[2], DType::int64), scale.width);
  return repeat_interleave(index_select(x, 2, columns), scale.height, 1);
}

}  // namespace xtape
