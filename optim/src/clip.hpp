#pragma once

#include <cmath>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>

namespace xtape::detail {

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

}  // namespace xtape::detail
