// What the optimizers and the schedules share: checks, clipping and Adam's rule.
#pragma once

#include <cmath>
#include <unordered_set>
#include <vector>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>
#include <xtape/sgd_and_adam.hpp>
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

/// The joint L2 norm of some gradients, and the scale that brings it down to a limit.
class Clipping {
 public:
  Clipping(const char* operation, double max_norm) : max_norm_(max_norm) {
    require(max_norm >= 0, operation, "the largest norm must be at least 0, got {}", max_norm);
  }
  void add(const Tensor& gradient) {
    if (gradient.defined()) norm_ = std::hypot(norm_, l2_norm(gradient));
  }
  double norm() const { return norm_; }
  /// 1 if the norm is within the limit, or is not finite.
  double scale() const {
    return std::isfinite(norm_) ? std::min(max_norm_ / (norm_ + 1e-6), 1.0) : 1;  // as in PyTorch
  }

 private:
  double max_norm_, norm_ = 0;
};

// Adam's rule, which Muon also has for the parameters that are not its own.

constexpr double adamw_decay = 0.01;  // PyTorch's default

/// For `side_by_side_nanoseconds`. A large parameter is shared out by itself, so that its rows stay with the
/// threads that made their gradient.
inline double adam_nanoseconds(const Tensor& parameter) {
  constexpr double per_weight = 0.35, large = 10'000;
  const double nanoseconds = per_weight * static_cast<double>(parameter.size());
  return nanoseconds < large ? nanoseconds : 0;
}

AdamOptions checked(const AdamOptions& options);
void adam_step(const ParameterUpdate& u, const AdamOptions& options, bool decoupled);

}  // namespace xtape::detail
