#include "loops/dispatch.hpp"
#include "loops/parallel.hpp"
#include "primitives.hpp"

namespace xtape {
namespace {

/// Passes over x - mean and, if it is defined, g, in fixed blocks of rows.
struct ColumnPasses {
  static constexpr int64_t block_rows = 64;
  const Tensor &x, &mean, &g;

  template <class Body>
  void each_block(Body body) const {
    with_float(x.dtype(), [&]<class T>(T) {
      parallel_each(divide_up(rows_of(x), block_rows), cost::arithmetic.of<T>(x.size()), [&](int64_t block) {
        const int64_t first = block * block_rows, rows = std::min(block_rows, rows_of(x) - first);
        body(kernels::Centered<T>{rows, mean.size(), row_at<T>(x, first), raw<T>(mean), row_at<T>(g, first)},
             block);
      });
    });
  }

  Tensor products() const {
    const Tensor partial = empty({divide_up(rows_of(x), block_rows), mean.size()}, x.dtype());
    each_block([&]<class T>(const kernels::Centered<T>& c, int64_t block) {
      float_loops<T>().column_products(c, row_at<T>(partial, block));
    });
    return sum(partial, 0);
  }

  Tensor affine(const Tensor& scale, const Tensor& shift, const Tensor& g_scale = {}) const {
    Tensor out = empty(x.shape(), x.dtype());
    each_block([&]<class T>(const kernels::Centered<T>& c, int64_t block) {
      float_loops<T>().column_affine(c, raw<T>(scale), raw<T>(shift), raw<T>(g_scale),
                                     row_at<T>(out, block * block_rows));
    });
    return out;
  }
};

/// Checks the parameters or statistics, which have a value for each column of `x`.
void require_columns(const Tensor& x, std::initializer_list<const Tensor*> per_column) {
  require_float("batch_norm", x);
  for (const Tensor* each : per_column) {
    require_same_dtype("batch_norm", x, *each);
    require(x.rank() > 0 && each->shape() == Shape{x.shape().back()}, "batch_norm",
            "expected an input [..., D] with parameters and statistics [D], got {} and {}", x.shape(),
            each->shape());
  }
}

BatchNormalized batch_norm_definition(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const Tensor center = mean(x, 0), variance = var(x, 0, false, 0);
  return {(x - center) / sqrt(variance + eps) * weight + bias, detach(center), detach(variance)};
}

void batch_norm_backward(const Tensor& g, Gradients& gradients, const Tensor& x, const Tensor& weight,
                         const Tensor& center, const Tensor& inverse_deviation) {
  const ColumnPasses passes{x, center, g};
  const Tensor dbias = sum(g, 0), dweight = passes.products() * inverse_deviation;
  if (gradients.needs(0)) {
    const Tensor scale = weight * inverse_deviation, share = scale / -rows_of(x);
    gradients.give(0, passes.affine(share * dweight * inverse_deviation, share * dbias, scale));
  }
  gradients.give(1, dweight);
  gradients.give(2, dbias);
}

}  // namespace

BatchNormalized batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  require(x.rank() == 2 && x.size() > 0, "batch_norm", "expected rows [N, D], got {}", x.shape());
  require_columns(x, {&weight, &bias});
  // One row less its own mean has no slope, where the kernel would leave a rounding error over √eps.
  if (prefer_definition() || rows_of(x) == 1) return batch_norm_definition(x, weight, bias, eps);

  const Tensor center = mean(detach(x), 0), no_gradient;
  const ColumnPasses passes{x, center, no_gradient};
  const Tensor variance = passes.products() / rows_of(x), inverse_deviation = 1 / sqrt(variance + eps);
  Tensor y = passes.affine(detach(weight) * inverse_deviation, bias);
  record_jointly("batch_norm", y, saved(x, weight, center, inverse_deviation), inputs(x, weight, bias),
                 batch_norm_backward);
  return {y, center, variance};
}

Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                  const Tensor& variance, double eps) {
  require_columns(x, {&weight, &bias, &mean, &variance});
  const Tensor scale = weight / sqrt(variance + eps), no_gradient;
  if (recording(x, scale, bias, mean) || prefer_definition()) return (x - mean) * scale + bias;
  return ColumnPasses{x, mean, no_gradient}.affine(scale, bias);
}

}  // namespace xtape
