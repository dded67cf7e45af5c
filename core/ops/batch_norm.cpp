#include "columns.hpp"

namespace xtape {
namespace {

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
  const ColumnPasses passes(x, center.shape());
  const auto [dbias, centered] = passes.gradient_sums(center, g);
  const Tensor dweight = centered * inverse_deviation;
  if (gradients.needs(0)) {
    const Tensor scale = weight * inverse_deviation, share = scale / -rows_of(x);
    gradients.give(0, passes.affine(center, share * dweight * inverse_deviation, share * dbias, g, scale));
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

  const ColumnPasses passes(x, weight.shape());
  const Tensor center = passes.sums() / rows_of(x), variance = passes.squares(center) / rows_of(x);
  const Tensor inverse_deviation = 1 / sqrt(variance + eps);
  Tensor y = passes.affine(center, detach(weight) * inverse_deviation, bias);
  record_jointly("batch_norm", y, saved(x, weight, center, inverse_deviation), inputs(x, weight, bias),
                 batch_norm_backward);
  return {y, center, variance};
}

Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                  const Tensor& variance, double eps) {
  require_columns(x, {&weight, &bias, &mean, &variance});
  const Tensor scale = weight / sqrt(variance + eps);
  if (recording(x, scale, bias, mean) || prefer_definition()) return (x - mean) * scale + bias;
  return ColumnPasses(x, mean.shape()).affine(mean, scale, bias);
}

}  // namespace xtape
