#include <xtape/images.hpp>

#include "ops/primitives.hpp"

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
  return group_norm_definition(x, groups, weight, bias, eps);
}

}  // namespace xtape
