#include <cmath>
#include <numbers>

#include <xtape/arrays.hpp>
#include <xtape/parallel.hpp>
#include <xtape/record.hpp>
#include <xtape/xtensor.hpp>

#include "division.hpp"
#include "gamma.hpp"
#include "ops/pair.hpp"

// Functions that take one element at a time, which xtensor applies.
namespace xtape {
namespace {

/// Applies `function` to the tensors' elements, broadcast to `shape`, in pieces that the threads share.
template <class... Types, class Function, class... Tensors>
Tensor compute_each(const Shape& shape, Function function, const Tensors&... tensors) {
  constexpr int64_t piece_size = 2048;  // so that a piece's result stays in L1
  const auto whole = [&](const Tensor& x) { return x.shape() == shape ? x : broadcast_to(detach(x), shape); };
  const auto apply_to = [&](auto&... arrays) {
    return xt::make_lambda_xfunction(Function(function), arrays...);
  };
  return [&](const auto&... all) {
    Tensor out = empty(shape, (all.dtype(), ...));
    const auto fill = [&](int64_t index) {
      const auto piece = [&](const Tensor& x) { return piece_of(x, index * piece_size, piece_size); };
      piece(out).assign(compute<Types...>(apply_to, piece(all)...));
    };
    parallel_each(divide_up(out.size(), piece_size), fill,
                  {.nanoseconds_each = cost::scalar_function * piece_size});
    return out;
  }(whole(tensors)...);
}

Shape shape_of(const Pair& p) { return broadcast_shape(p.name, p.a.shape(), p.b.shape()); }

Tensor log_gamma_of(const Tensor& x) {
  const auto value = [](auto... arguments) { return log_gamma(arguments...); };
  if (x.dtype() == DType::float64) return compute_each<double>(x.shape(), value, x);
  // For float32, double has digits to spare for a formula whose logarithms the kernels can take.
  const NoGrad paused;
  const Tensor wide = x.to(DType::float64), product = compute_each<double>(
                                                x.shape(), [](double v) { return rising_product(v); }, wide);
  return compute_each<double>(x.shape(), value, wide, log(wide + float_steps), log(product)).to(x.dtype());
}

Tensor polygamma(int n, const Tensor& x) {
  Tensor out = compute_each<float, double>(
      x.shape(), Polygamma(n, x.dtype() == DType::float32 ? float_steps : double_steps), x);
  record("digamma", out, saved(x), wrt(x, [n](auto& g, auto& x) { return g * polygamma(n + 1, x); }));
  return out;
}

/// `part` picks the quotient or the remainder.
template <class Part>
Tensor divide_each(const Pair& p, Part part) {
  const Shape shape = shape_of(p);
  if (p.b.dtype() == DType::int64) {
    require(all(p.b).item() == 1, p.name, "cannot divide int64 by zero");
  } else {
    Tensor quick = compute_each<float, double>(
        shape, [part](auto a, auto b) { return part(divide_quickly(a, b)); }, p.a, p.b);
    if (all_finite(quick)) return quick;
  }
  return compute_each(
      shape, [part](auto a, auto b) { return part(divide_anything(a, b)); }, p.a, p.b);
}

}  // namespace

Tensor lgamma(const Tensor& x) {
  require_float("lgamma", x);
  if (trace::follows(x)) trace::refuse("lgamma", "ONNX has no such function");
  Tensor out = log_gamma_of(x);
  record("lgamma", out, saved(x), wrt(x, [](auto& g, auto& x) { return g * digamma(x); }));
  return out;
}

Tensor digamma(const Tensor& x) {
  require_float("digamma", x);
  if (trace::follows(x)) trace::refuse("digamma", "ONNX has no such function");
  return polygamma(0, x);
}

Tensor atan2(const Operand& y, const Operand& x) {
  const Pair p("atan2", y, x);
  require_float(p.name, p.a);
  if (tracing()) {
    const Tensor of_ratio = atan(where(p.a, p.a / p.b, 0));
    return where(p.b < 0, of_ratio + (1 - 2 * (p.a < 0)) * std::numbers::pi, of_ratio);
  }
  // The kernel's atan does the slow part. It is right in the right half plane, but for 0 / 0 and inf / inf.
  const auto angle = []<class T>(T y, T x, T of_ratio) {
    if (std::isnan(of_ratio)) return std::atan2(y, x);
    return std::copysign(std::signbit(x) * std::numbers::pi_v<T> + std::copysign(of_ratio, x), y);
  };
  Tensor out;
  {
    const NoGrad paused;  // the ratio may be infinite, which a check_finite tape would report
    const Shape shape = shape_of(p);
    out = compute_each<float, double>(shape, angle, p.a, p.b, atan(p.a / p.b));
  }
  record_jointly(p.name, out, saved(p.a, p.b), inputs(p.a, p.b),
                 [](auto& g, auto& gradients, auto& y, auto& x) {
                   const Tensor squares = x * x + y * y, scale = g / where(squares, squares, 1);
                   if (gradients.needs(0)) gradients.give(0, scale * x);
                   if (gradients.needs(1)) gradients.give(1, scale * -y);
                 });
  return out;
}

Tensor remainder(const Operand& a, const Operand& b) {
  const Pair p("remainder", a, b);
  if (tracing())
    return trace::add_node(Primitive::remainder, {p.a, p.b}, {}, [&] { return remainder(p.a, p.b); });
  Tensor out = divide_each(p, [](auto division) { return division.remainder; });
  record(p.name, out, saved(p.a, p.b), wrt(p.a, [](auto& g, auto&, auto&) { return g; }),
         wrt(p.b, [](auto& g, auto& a, auto& b) { return -g * floor_divide(a, b); }));
  return out;
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  const Pair p("floor_divide", a, b);
  if (tracing())
    return round((p.a - remainder(p.a, p.b)).to(DType::float64) / p.b.to(DType::float64)).to(p.a.dtype());
  Tensor out = divide_each(p, [](auto division) { return division.quotient; });
  record(p.name, out, saved(), wrt(p.a, zeros_like), wrt(p.b, zeros_like));
  return out;
}

}  // namespace xtape
