#include <cmath>

#include "axes.hpp"
#include "common.hpp"

namespace xtape {
namespace {

using kernels::Reduce;

Tensor summed(const ReducedAxes& r, const Tensor& x) {
  Tensor out = r.run(Reduce::sum, x);
  record(r.name, out, saved(), wrt(x, [kept = r.kept, shape = x.shape()](auto& g) {
           return broadcast_to(reshape(g, kept), shape);
         }));
  return out;
}

/// Ties share the gradient equally.
Tensor extreme_along(const ReducedAxes& r, Reduce kind, const Tensor& x) {
  r.require_elements(x);
  Tensor out = r.run(kind, x);
  record(r.name, out, saved(x, out), wrt(x, [kept = r.kept](auto& g, auto& x, auto& out) {
           const Tensor winners = equal(x, reshape(out, kept));
           return chain(reshape(g, kept) / sum_to(winners, kept), winners);
         }));
  return out;
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, bool keepdims) { return summed({"sum", x, axes, keepdims}, x); }

Tensor mean(const Tensor& x, const Axes& axes, bool keepdims) {
  require_float("mean", x);
  const ReducedAxes r("mean", x, axes, keepdims);
  return summed(r, x) / r.count;
}

Tensor amax(const Tensor& x, const Axes& axes, bool keepdims) {
  return extreme_along({"amax", x, axes, keepdims}, Reduce::maximum, x);
}
Tensor amin(const Tensor& x, const Axes& axes, bool keepdims) {
  return extreme_along({"amin", x, axes, keepdims}, Reduce::minimum, x);
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  Axes axes;
  for (int axis = -x.rank(); axis < 0; ++axis) {
    if (axis < -shape.size() || shape[axis] != x.shape()[axis]) axes.push_back(axis);
  }
  return axes.empty() ? x : reshape(sum(x, axes, true), shape);
}

Tensor sum_of_squares(const char* name, const Tensor& x, const Axes& axes, bool keepdims, double scale) {
  const ReducedAxes r(name, x, axes, keepdims);
  Tensor out = r.run(Reduce::sum_of_squares, x);
  const Tensor factor = scalar(name, scale, x.dtype());
  if (tracing()) return out * factor;
  zip_into(out, kernels::Zip::multiply, {&out, &factor});
  record(name, out, saved(x),
         wrt(x, [kept = r.kept, scale](auto& g, auto& x) { return x * reshape(g * (2 * scale), kept); }));
  return out;
}

Tensor var(const Tensor& x, const Axes& axes, bool keepdims, double correction) {
  require_float("var", x);
  const double degrees =
      std::max(static_cast<double>(ReducedAxes("var", x, axes, true).count) - correction, 0.0);
  return sum_of_squares("var", x - mean(x, axes, true), axes, keepdims, 1 / degrees);
}

Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdims) {
  require_float("logsumexp", x);
  const ReducedAxes r("logsumexp", x, axes, keepdims);
  const Tensor top = reduce_or_trace(Reduce::maximum, x, r.axes),
               shift = where(less(abs(top), HUGE_VAL), top, 0);
  return reshape(log(sum(exp(x - shift), axes, true)) + shift, r.result);
}

Tensor argmax(const Tensor& x, const Axes& axes, bool keepdims) {
  const ReducedAxes r("argmax", x, axes, keepdims);
  r.require_elements(x);
  const Tensor rows = r.as_rows(detach(x));
  if (tracing()) {
    const trace::Attributes greatest{.axis = 1, .sizes = {1}, .descending = true};
    return reshape(trace::add_node(Primitive::top, {rows}, greatest, [&] { return argmax(rows, 1, true); }),
                   r.result);
  }
  const Tensor top = r.run(Reduce::maximum, x);
  Tensor out = empty(r.result, DType::int64);
  with_type(x.dtype(), [&]<class T>(T) {
    share_each(out.size(), cost::search * x.size(), [&](int64_t i) {
      const T *row = raw<T>(rows) + i * r.count, best = raw<T>(top)[i];
      const T* found = std::isnan(best) ? std::find_if(row, row + r.count, [](T v) { return std::isnan(v); })
                                        : std::find(row, row + r.count, best);
      raw<int64_t>(out)[i] = found - row;
    });
  });
  return out;
}

double l2_norm(const Tensor& x) {
  require_float("l2_norm", x);
  if (trace::follows(x)) trace::refuse("l2_norm", "it gives a plain number; use norm");
  const NoGrad paused;
  const auto plain_norm = [](const Tensor& y) {
    return with_float(y.dtype(), [&]<class T>(T squares) {
      reduce(Reduce::sum_of_squares, 1, y.size(), 1, raw<const T>(y), &squares);
      return std::sqrt(static_cast<double>(squares));
    });
  };
  const double norm = plain_norm(x);
  if (x.size() == 0 || (norm > 1e-12 && norm < HUGE_VAL)) return norm;
  // The squares overflowed, or may have underflowed.
  const double top = amax(abs(x)).item();
  return top > 0 && top < HUGE_VAL ? top * plain_norm(x / top) : top;
}

bool all_finite(const Tensor& x) {
  if (x.dtype() == DType::int64) return true;
  const NoGrad paused;
  // A finite sum settles it in one pass; x · 0 tells an overflowing sum from an infinite element.
  return std::isfinite(sum(x).item()) || sum(x * 0).item() == 0;
}

}  // namespace xtape
