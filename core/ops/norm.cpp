#include <limits>

#include "common.hpp"

namespace xtape {
namespace {

struct NormSettings {
  const char* name;
  bool centered;
  double eps;

  template <class T>
  kernels::Norm<T> on(const Tensor& x, const Tensor& weight, int64_t first, int64_t rows) const {
    return {rows, x.shape().back(), centered, static_cast<T>(eps), row_at<T>(x, first), raw<T>(weight)};
  }
};

Tensor norm_definition(const NormSettings& settings, const Tensor& x, const Tensor& weight,
                       const Tensor& bias) {
  if (tracing() && settings.centered && trace::options().whole_norms)
    return trace::layer_norm(x, weight, bias, settings.eps);
  Tensor y = settings.centered ? x - mean(x, -1, true) : x;
  y = y / sqrt(sum_of_squares(settings.name, y, -1, true, 1.0 / x.shape().back()) + settings.eps);
  if (weight.defined()) y = y * weight;
  return bias.defined() ? y + bias : y;
}

void norm_backward(const NormSettings& settings, const Tensor& g, Gradients& gradients, const Tensor& x,
                   const Tensor& weight, const Tensor& moments) {
  // Each block of rows sums its own share of the parameters' gradients, and the tape sums the blocks.
  constexpr int64_t block_rows = 64;
  const int64_t rows = rows_of(x), blocks = divide_up(rows, block_rows);
  Tensor dx = empty(x.shape(), x.dtype());
  Tensor dweight = empty({blocks, x.shape().back()}, x.dtype()), dbias = empty(dweight.shape(), x.dtype());
  with_float(x.dtype(), [&]<class T>(T) {
    share_each(blocks, cost::norm_backward.of<T>(x.size(), rows), [&](int64_t block) {
      const int64_t first = block * block_rows;
      float_loops<T>().norm_backward(settings.on<T>(x, weight, first, std::min(block_rows, rows - first)),
                                     row_at<T>(moments, first), row_at<T>(g, first), row_at<T>(dx, first),
                                     row_at<T>(dweight, block), row_at<T>(dbias, block));
    });
  });
  gradients.give(0, std::move(dx));
  gradients.give(1, std::move(dweight));
  gradients.give(2, std::move(dbias));
}

Tensor normalize(const NormSettings& settings, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  require_float(settings.name, x);
  require(x.rank() > 0, settings.name, "the input must have at least one axis, but it is a scalar");
  require(settings.eps >= 0, settings.name, "eps must not be negative, got {}", settings.eps);
  for (const Tensor* parameter : {&weight, &bias}) {
    if (!parameter->defined()) continue;
    require_same_dtype(settings.name, x, *parameter);
    require(parameter->shape() == Shape{x.shape().back()}, settings.name,
            "the input's last axis is {}, but the {} is {}; the input is {}", x.shape().back(),
            parameter == &bias ? "bias" : "weight", parameter->shape(), x.shape());
  }
  // One number less its own mean has no slope, where the kernel would leave a rounding error over √eps.
  const bool constant = settings.centered && x.shape().back() == 1;
  if (prefer_definition() || constant) return norm_definition(settings, x, weight, bias);

  const int64_t rows = rows_of(x);
  Tensor out = empty(x.shape(), x.dtype());
  const Tensor moments = empty({rows, 2}, x.dtype());
  with_float(x.dtype(), [&]<class T>(T) {
    share_ranges(rows, cost::norm.of<T>(x.size(), rows), [&](int64_t begin, int64_t end) {
      float_loops<T>().norm(settings.on<T>(x, weight, begin, end - begin), raw<T>(bias),
                            row_at<T>(out, begin), row_at<T>(moments, begin));
    });
  });
  record_jointly(settings.name, out, saved(x, weight, moments), inputs(x, weight, bias),
                 [settings](auto&... arguments) { norm_backward(settings, arguments...); });
  return out;
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  return normalize({"layer_norm", true, eps}, x, weight, bias);
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, double eps) {
  return normalize({"rms_norm", false, eps}, x, weight, {});
}

Tensor rms_norm(const Tensor& x, const Tensor& weight) {
  require_float("rms_norm", x);
  return with_float(x.dtype(),
                    [&]<class T>(T) { return rms_norm(x, weight, std::numeric_limits<T>::epsilon()); });
}

}  // namespace xtape
