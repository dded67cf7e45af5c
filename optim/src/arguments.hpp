// Checks shared by the optimizers and the schedules.
#pragma once

#include <cmath>
#include <unordered_set>
#include <vector>

#include <xtape/check.hpp>
#include <xtape/tensor.hpp>

namespace xtape::detail {

inline double not_negative(std::string_view operation, std::string_view name, double value) {
  require(std::isfinite(value) && value >= 0, operation, "{} must be finite and at least 0, got {}", name,
          value);
  return value;
}

/// The parameters with each tensor once, in order.
template <class Tensors = std::vector<Tensor>>
Tensors distinct(std::string_view operation, const std::vector<Tensor>& parameters) {
  Tensors once;
  std::unordered_set<const void*, std::hash<const void*>, std::equal_to<>, pool::Allocator<const void*>> seen;
  for (const Tensor& parameter : parameters) {
    require(parameter.defined() && parameter.dtype() != DType::int64, operation,
            "expected float32 or float64 parameters, got an undefined or int64 one");
    if (seen.insert(parameter.identity()).second) once.push_back(parameter);
  }
  return once;
}

}  // namespace xtape::detail
