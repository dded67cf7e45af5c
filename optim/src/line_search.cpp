#include "line_search.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include <xtape/ops.hpp>

namespace xtape::detail {
namespace {

// The usual constants for quasi-Newton methods, whose first trial should mostly pass.
constexpr double enough_decrease = 1e-4;
constexpr double enough_flattening = 0.9;
constexpr int max_trials = 30;
constexpr double growth = 4;
// Enough to cross the range of a double.
constexpr int max_unseen_growths = 500;
// Losses this close may differ by float32's rounding alone.
constexpr double rounding = 1e-6;

/// The minimum of the cubic through two points, kept away from both so that the bracket always shrinks.
double between(const LinePoint& low, const LinePoint& high) {
  const double width = high.step - low.step;
  const double d1 = low.slope + high.slope - 3 * (high.loss - low.loss) / width;
  const double d2 = std::copysign(std::sqrt(d1 * d1 - low.slope * high.slope), width);
  const double fraction = 1 - (high.slope + d2 - d1) / (high.slope - low.slope + 2 * d2);
  return low.step + width * (std::isfinite(fraction) ? std::clamp(fraction, 0.1, 0.9) : 0.25);
}

/// A step can be so short that rounding hides its effect, which is no sign of a minimum. Lengthens it until
/// the loss falls or rises, or the slope flattens.
LinePoint first_visible(const std::function<LinePoint(double)>& evaluate, const LinePoint& start,
                        double step) {
  const auto is_hidden = [&](const LinePoint& point) {
    return std::abs(point.loss - start.loss) <= rounding * std::abs(start.loss) &&
           point.slope < enough_flattening * start.slope;
  };
  LinePoint point = evaluate(step);
  for (int i = 0; i < max_unseen_growths && is_hidden(point); ++i) point = evaluate(growth * point.step);
  return point;
}

}  // namespace

LinePoint strong_wolfe(const std::function<LinePoint(double)>& evaluate, const LinePoint& start,
                       double step) {
  LinePoint low = start;          // the best so far
  std::optional<LinePoint> high;  // once known, a minimum lies between the two
  for (int trial = 0; trial < max_trials; ++trial) {
    LinePoint point = trial == 0 ? first_visible(evaluate, start, step) : evaluate(step);
    step = point.step;
    // Beside a large constant the loss cannot show progress, but the gradient still does.
    if (point.loss == start.loss && low.step == 0 &&
        l2_norm(point.gradient) < enough_flattening * l2_norm(start.gradient))
      return point;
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
    step = high ? between(low, *high) : growth * step;
  }
  return low;
}

}  // namespace xtape::detail
