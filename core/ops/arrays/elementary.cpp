#include <cmath>

#include <xtape/arrays.hpp>

#include "ops/common.hpp"

// Functions of one number whose value comes from a kernel, and whose gradient from other operations.
namespace xtape {
namespace {

using kernels::Elementary;

Tensor value_of(Primitive primitive, Elementary function, const Tensor& x) {
  require_float(name_of(primitive), x);
  if (tracing()) return trace::add_node(primitive, {x}, {}, [&] { return value_of(primitive, function, x); });
  Tensor out = empty(x.shape(), x.dtype());
  with_float(x.dtype(), [&]<class T>(T) {
    share_runs(x.size(), cost::formula.of<T>(1), [&](int64_t first, int64_t count) {
      float_loops<T>().elementary(function, count, raw<T>(x) + first, raw<T>(out) + first);
    });
  });
  return out;
}

/// `rule(g, x, out)` gives the gradient.
template <class Rule>
Tensor smooth(Primitive primitive, Elementary function, const Tensor& x, Rule rule) {
  Tensor out = value_of(primitive, function, x);
  record(name_of(primitive), out, saved(x, out), wrt(x, rule));
  return out;
}

Tensor stepped(Primitive primitive, Elementary function, const Tensor& x) {
  if (x.dtype() == DType::int64) return function == Elementary::sign ? clamp(x, -1, 1) : x.clone();
  Tensor out = value_of(primitive, function, x);
  record(name_of(primitive), out, saved(), wrt(x, zeros_like));
  return out;
}

/// √(1 - x²), factored so that it keeps its digits near ±1.
Tensor other_leg(const Tensor& x) { return sqrt((1 - x) * (1 + x)); }

}  // namespace

Tensor floor(const Tensor& x) { return stepped(Primitive::floor, Elementary::floor, x); }
Tensor ceil(const Tensor& x) { return stepped(Primitive::ceil, Elementary::ceil, x); }
Tensor round(const Tensor& x) { return stepped(Primitive::round, Elementary::round, x); }
Tensor trunc(const Tensor& x) { return stepped(Primitive::trunc, Elementary::trunc, x); }
Tensor sign(const Tensor& x) { return stepped(Primitive::sign, Elementary::sign, x); }

Tensor expm1(const Tensor& x) {
  return smooth(Primitive::expm1, Elementary::expm1, x, [](auto& g, auto& x, auto&) { return g * exp(x); });
}
Tensor tan(const Tensor& x) {
  return smooth(Primitive::tan, Elementary::tan, x,
                [](auto& g, auto&, auto& out) { return g * (1 + out * out); });
}
Tensor asin(const Tensor& x) {
  return smooth(Primitive::asin, Elementary::asin, x,
                [](auto& g, auto& x, auto&) { return g / other_leg(x); });
}
Tensor acos(const Tensor& x) {
  return smooth(Primitive::acos, Elementary::acos, x,
                [](auto& g, auto& x, auto&) { return -g / other_leg(x); });
}
Tensor atan(const Tensor& x) {
  return smooth(Primitive::atan, Elementary::atan, x,
                [](auto& g, auto& x, auto&) { return g / (1 + x * x); });
}
Tensor sinh(const Tensor& x) {
  return smooth(Primitive::sinh, Elementary::sinh, x, [](auto& g, auto& x, auto&) { return g * cosh(x); });
}
Tensor cosh(const Tensor& x) {
  return smooth(Primitive::cosh, Elementary::cosh, x, [](auto& g, auto& x, auto&) { return g * sinh(x); });
}

Tensor rsqrt(const Tensor& x) {
  require_float("rsqrt", x);
  Tensor out = 1 / sqrt(detach(x));
  record("rsqrt", out, saved(out), wrt(x, [](auto& g, auto& out) { return -0.5 * g * pow(out, 3); }));
  return out;
}

Tensor isnan(const Tensor& x) { return not_equal(x, x); }

// These two pause the tape, so that `check_finite` lets a program ask.
Tensor isinf(const Tensor& x) {
  const NoGrad paused;
  return x.dtype() == DType::int64 ? zeros_like(x) : equal(abs(x), HUGE_VAL);
}
Tensor isfinite(const Tensor& x) {
  const NoGrad paused;
  return equal(x * 0, 0);
}

Tensor log_sigmoid(const Tensor& x) {
  require_float("log_sigmoid", x);
  return -softplus(-x);
}

Tensor elu(const Tensor& x, double alpha) {
  require_float("elu", x);
  return relu(x) + alpha * expm1(clamp(x, -HUGE_VAL, 0));
}

Tensor mish(const Tensor& x) {
  require_float("mish", x);
  return x * tanh(softplus(x));
}

}  // namespace xtape
