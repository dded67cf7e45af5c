#include <xtape/images.hpp>

#include "ops/columns.hpp"

namespace xtape {
namespace {

Tensor group_norm_definition(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias,
                             double eps) {
  const Shape& shape = x.shape();
  const Tensor grouped =
      reshape(x, {shape[0], extent_between(shape, 1, x.rank() - 1), groups, shape.back() / groups});
  const Tensor centered = grouped - mean(grouped, {1, 3}, true);
  Tensor y = reshape(centered / sqrt(mean(centered * centered, {1, 3}, true) + eps), shape);
  if (weight.defined()) y = y * weight;
  return bias.defined() ? y + bias : y;
}

/// From sums [B, C] over each example's positions to the mean of each channel's group, as [B, C] again.
Tensor group_means(const Tensor& x, const Tensor& sums, int64_t groups) {
  const Tensor grouped = reshape(sums, {sums.shape()[0], groups, -1});
  const Tensor means = mean(grouped, -1, true) / (x.size() / sums.size());
  return flatten(broadcast_to(means, grouped.shape()), 1);
}

void group_norm_backward(int64_t groups, const Tensor& g, Gradients& gradients, const Tensor& x,
                         const Tensor& center, const Tensor& inverse_deviation, const Tensor& scale) {
  const ColumnPasses passes(x, center.shape());
  const auto [dbias, centered] = passes.gradient_sums(center, g);
  const Tensor dweight = centered * inverse_deviation;
  if (gradients.needs(0)) {
    const Tensor through_variance = -group_means(x, dweight * scale, groups) * inverse_deviation;
    gradients.give(0,
                   passes.affine(center, through_variance, -group_means(x, dbias * scale, groups), g, scale));
  }
  gradients.give(1, dweight);
  gradients.give(2, dbias);
}

}  // namespace

Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double eps) {
  const char* const name = "group_norm";
  require_float(name, x);
  require(x.rank() >= 2, name, "expected a batch [B, ..., C], got {}", x.shape());
  const int64_t channels = x.shape().back();
  require(groups > 0 && channels % groups == 0, name, "the groups must divide the {} channels of {}, got {}",
          channels, x.shape(), groups);
  require(eps >= 0, name, "eps must not be negative, got {}", eps);
  for (const Tensor* parameter : {&weight, &bias}) {
    if (!parameter->defined()) continue;
    require_same_dtype(name, x, *parameter);
    require(parameter->shape() == Shape{channels}, name, "the input {} has {} channels, but the {} is {}",
            x.shape(), channels, parameter == &bias ? "bias" : "weight", parameter->shape());
  }
  if (x.size() == 0) return x;
  // One number less its own mean has no slope, where the kernel would leave a rounding error over √eps.
  const bool constant = x.size() == x.shape()[0] * groups;
  if (prefer_definition() || constant) return group_norm_definition(x, groups, weight, bias, eps);

  const Shape per_column{x.shape()[0], channels};
  const ColumnPasses passes(x, per_column);
  const Tensor center = group_means(x, passes.sums(), groups);
  const Tensor inverse_deviation = 1 / sqrt(group_means(x, passes.squares(center), groups) + eps);
  const Tensor scale = weight.defined() ? inverse_deviation * detach(weight) : inverse_deviation;
  Tensor y = passes.affine(
      center, scale, bias.defined() ? broadcast_to(detach(bias), per_column) : zeros(per_column, x.dtype()));
  record_jointly(name, y, saved(x, center, inverse_deviation, scale), inputs(x, weight, bias),
                 [groups](auto&... arguments) { group_norm_backward(groups, arguments...); });
  return y;
}

}  // namespace xtape
