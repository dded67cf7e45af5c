#include <cmath>
#include <limits>

#include <xtape/arrays.hpp>

#include "ops/axes.hpp"
#include "ops/common.hpp"

// The lengths of vectors. A length has a corner at 0, where its slope counts as 0, as in PyTorch.
namespace xtape {
namespace {

Tensor root(const Tensor& total, double p) { return where(total, pow(where(total, total, 1), 1 / p), 0); }

Tensor sum_of_powers(const Tensor& x, double p, const Axes& axes) {
  return p == 2 ? sum_of_squares("norm", x, axes, true, 1) : sum(pow(abs(x), p), axes, true);
}

Tensor norm_keeping_axes(const Tensor& x, double p, const Axes& axes) {
  if (p == 0) return sum(abs(sign(x)) + isnan(x), axes, true);
  if (p == 1 || x.size() == 0) return sum(abs(x), axes, true);
  const auto dominant = [&](const Tensor& y) {
    return p > 0 ? amax(abs(y), axes, true) : amin(abs(y), axes, true);
  };
  if (std::isinf(p)) return dominant(x);

  const Tensor total = sum_of_powers(x, p, axes);
  const double least = with_float(x.dtype(), []<class T>(T) -> double {
    return std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
  });
  const Tensor in_range = (total > least) * (total < HUGE_VAL);
  if (!tracing() && amin(in_range).item() == 1) return pow(total, 1 / p);
  // Some powers overflowed or vanished, so those vectors are measured against their dominant element.
  const Tensor top = dominant(detach(x)), unit = where((1 - in_range) * (top > 0) * (top < HUGE_VAL), top, 1);
  return unit * root(sum_of_powers(x / unit, p, axes), p);
}

}  // namespace

Tensor stddev(const Tensor& x, const Axes& axes, bool keepdims, double correction) {
  require_float("stddev", x);
  resolve_axes("stddev", axes, x.shape());
  return root(var(x, axes, keepdims, correction), 2);
}

Tensor norm(const Tensor& x, double p, const Axes& axes, bool keepdims) {
  require_float("norm", x);
  require(!std::isnan(p), "norm", "p is NaN");
  const ReducedAxes reduced("norm", x, axes, keepdims);
  if (p < 0) reduced.require_elements(x);
  return reshape(norm_keeping_axes(x, p, axes), reduced.result);
}

Tensor normalize(const Tensor& x, double p, const Axes& axes, double eps) {
  require_float("normalize", x);
  resolve_axes("normalize", axes, x.shape());
  return x / clamp(norm(x, p, axes, true), eps, HUGE_VAL);
}

}  // namespace xtape
