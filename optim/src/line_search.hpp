#pragma once

#include <functional>

#include <xtape/tensor.hpp>

namespace xtape::detail {

/// A point on a line through the parameters.
struct LinePoint {
  double step = 0;
  double loss = 0;
  double slope = 0;  // along the line
  Tensor gradient = {};
};

/// Looks for a step that meets the strong Wolfe conditions (Nocedal and Wright, Numerical Optimization,
/// section 3.5). Failing that it returns the best point with enough decrease, which may be `start` itself.
LinePoint strong_wolfe(const std::function<LinePoint(double)>& evaluate, const LinePoint& start, double step);

}  // namespace xtape::detail
