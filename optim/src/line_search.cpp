#include "line_search.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace xtape::detail {
namespace {

// The usual constants for quasi-Newton methods, whose first trial should mostly pass.
constexpr double enough_decrease = 1e-4;
constexpr double enough_flattening = 0.9;
constexpr int max_trials = 30;

/// The minimum of the cubic through two points, kept away from both so that the bracket always shrinks.
double between(const LinePoint& low, const LinePoint& high) {
  const double width = high.step - low.step;
  const double d1 = low.slope + high.slope - 3 * (high.loss - low.loss) / width;
  const double d2 = std::copysign(std::sqrt(d1 * d1 - low.slope * high.slope), width);
  const double fraction = 1 - (high.slope + d2 - d1) / (high.slope - low.slope + 2 * d2);
  return low.step + width * (std::isfinite(fraction) ? std::clamp(fraction, 0.1, 0.9) : 0.25);
}

}  // namespace

LinePoint strong_wolfe(const std::function<LinePoint(double)>& evaluate, const LinePoint& start,
                       double step) {
  LinePoint low = start;          // the best so far
  std::optional<LinePoint> high;  // once known, a minimum lies between the two
  for (int trial = 0; trial < max_trials; ++trial) {
    LinePoint point = evaluate(step);
    const bool improves = std::isfinite(point.loss) && std::isfinite(point.slope) && point.loss < low.loss &&
                          point.loss <= start.loss + enough_decrease * step * start.slope;
    if (!improves) {
      high = point;
    } else if (std::abs(point.slope) <= -enough_flattening * start.slope) {
      return point;
    } else {
      if (point.slope * (step - low.step) > 0) high = low;  // it overshot
      low = point;
    }
    step = high ? between(low, *high) : 4 * step;
  }
  return low;
}

}  // namespace xtape::detail
