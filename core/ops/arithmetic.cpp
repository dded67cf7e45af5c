#include <limits>

#include "apply.hpp"
#include "pair.hpp"

// Functions of two or three broadcast elements.
namespace xtape {
namespace {

using kernels::Zip;

const auto unchanged = [](const Tensor& g) { return g; };

Tensor times(const Pair& p, Zip operation) {
  Tensor out = p.zipped(operation);
  const Tape* const tape = Tape::current();
  if (!tape) return out;
  // A factor is needed only for the other's gradient, and what is not kept may be freed or changed.
  const Tensor unneeded;
  record(p.name, out, saved(tape->tracks(p.b) ? p.a : unneeded, tape->tracks(p.a) ? p.b : unneeded),
         wrt(p.a,
             [operation](auto& g, auto&, auto& b) {
               return times({"multiply", g, b}, operation);
             }),
         wrt(p.b, [](auto& g, auto& a, auto&) { return g * a; }));
  return out;
}

/// A tie shares the gradient equally, as in PyTorch.
Tensor extreme(const Pair& p, Zip operation) {
  Tensor out = p.zipped(operation);
  const auto share = [](auto& g, auto& own, auto& other, auto& out) {
    return chain(g, where(equal(own, other), 0.5, equal(own, out)));
  };
  record(p.name, out, saved(p.a, p.b, out), wrt(p.a, share),
         wrt(p.b, [share](auto& g, auto& a, auto& b, auto& out) { return share(g, b, a, out); }));
  return out;
}

/// The exponents that need no call to pow; undefined for the others.
Tensor simple_power(const Tensor& x, long double exponent) {
  if (exponent == 1) return x.clone();
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 0.5) return sqrt(x);
  if (exponent == -0.5) return 1 / sqrt(x);
  if (exponent == -1) return 1 / x;
  return {};
}

/// The b - 1 in the slope b · aᵇ⁻¹, but 0 where b is, so that 0 · inf cannot spoil the slope of a⁰. If that
/// slope may be differentiated by b, which gives 1 / a, the guard stays only where 1 / a overflows.
Tensor lowered_exponent(const Tensor& a, const Tensor& b) {
  if (!recording(b)) return where(b, b - 1, 0);
  const double smallest =
      with_float(a.dtype(), []<class T>(T) -> double { return std::numeric_limits<T>::min(); });
  return where(where(b, 1, greater(abs(detach(a)), smallest)), b - 1, 0);
}

}  // namespace

Tensor operator+(const Operand& a, const Operand& b) {
  const Pair p("add", a, b);
  Tensor out = p.zipped(Zip::add);
  record(p.name, out, saved(), wrt(p.a, unchanged), wrt(p.b, unchanged));
  return out;
}

Tensor operator-(const Operand& a, const Operand& b) {
  const Pair p("subtract", a, b);
  Tensor out = p.zipped(Zip::subtract);
  record(p.name, out, saved(), wrt(p.a, unchanged), wrt(p.b, [](auto& g) { return -g; }));
  return out;
}

Tensor operator-(const Tensor& x) { return x * -1; }

Tensor operator*(const Operand& a, const Operand& b) {
  const Pair p("multiply", a, b);
  // Each walk back through a square takes one pass, where two factors take three.
  if (p.a.is(p.b) && recording_higher_order(p.a)) return apply(formulas::Square(), p.a, p.name);
  return times(p, Zip::multiply);
}

Tensor chain(const Tensor& g, const Tensor& slope) { return times({"multiply", g, slope}, Zip::chain); }

Tensor operator/(const Operand& a, const Operand& b) {
  const Pair p("divide", a, b);
  require_float(p.name, p.a);
  Tensor out = p.zipped(Zip::divide);
  record(p.name, out, saved(p.b, out), wrt(p.a, [](auto& g, auto& b, auto&) { return g / b; }),
         wrt(p.b, [](auto& g, auto& b, auto& out) { return g * out / -b; }));
  return out;
}

Tensor pow(const Operand& base, const Operand& exponent) {
  const Pair p("pow", base, exponent);
  require_float(p.name, p.a);
  Tensor out = exponent.tensor() ? Tensor() : simple_power(p.a, exponent.number());
  if (out.defined()) return out;
  out = p.zipped(Zip::power);
  // The slope of 0ᵇ is 0, not 0 · log 0.
  record(p.name, out, saved(p.a, p.b, out),
         wrt(p.a, [](auto& g, auto& a, auto& b, auto&) { return g * b * pow(a, lowered_exponent(a, b)); }),
         wrt(p.b, [](auto& g, auto& a, auto&, auto& out) { return g * out * log(where(a, a, 1)); }));
  return out;
}

Tensor minimum(const Operand& a, const Operand& b) { return extreme({"minimum", a, b}, Zip::minimum); }
Tensor maximum(const Operand& a, const Operand& b) { return extreme({"maximum", a, b}, Zip::maximum); }

Tensor clamp(const Tensor& x, const Operand& low, const Operand& high) {
  if (!low.tensor() && !high.tensor() && x.dtype() != DType::int64) {
    const formulas::Clamp bounds{static_cast<double>(low.number()), static_cast<double>(high.number())};
    require(bounds.low <= bounds.high, "clamp", "expected low <= high, got {} and {}", bounds.low,
            bounds.high);
    return apply(bounds, x);
  }
  const Pair lower("clamp", x, low), upper("clamp", x, high);
  Tensor out = Pair("clamp", lower.zipped(Zip::maximum), upper.b).zipped(Zip::minimum);
  // As in PyTorch, x has all of the gradient at a bound, and `high` has it where the bounds cross.
  record("clamp", out, saved(x, lower.b, upper.b),
         wrt(x, [](auto& g, auto& x, auto& low,
                   auto& high) { return chain(g, (1 - less(x, low)) * (1 - greater(x, high))); }),
         wrt(lower.b, [](auto& g, auto& x, auto& low,
                         auto& high) { return chain(g, less(x, low) * less(low, high)); }),
         wrt(upper.b, [](auto& g, auto& x, auto& low, auto& high) {
           return chain(g, maximum(greater(x, high), less(high, low)));
         }));
  return out;
}

Tensor less(const Operand& a, const Operand& b) { return Pair("less", a, b).zipped(Zip::less); }
Tensor greater(const Operand& a, const Operand& b) { return Pair("greater", a, b).zipped(Zip::greater); }
Tensor equal(const Operand& a, const Operand& b) { return Pair("equal", a, b).zipped(Zip::equal); }
Tensor not_equal(const Operand& a, const Operand& b) {
  return Pair("not_equal", a, b).zipped(Zip::not_equal);
}
Tensor less_equal(const Operand& a, const Operand& b) {
  return Pair("less_equal", a, b).zipped(Zip::less_equal);
}
Tensor greater_equal(const Operand& a, const Operand& b) {
  return Pair("greater_equal", b, a).zipped(Zip::less_equal);
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  const Pair p("where", a, b, &condition);
  const Tensor chosen =
      condition.dtype() == p.a.dtype() ? detach(condition) : not_equal(condition, 0).to(p.a.dtype());
  const Shape shape =
      broadcast_shape(p.name, chosen.shape(), broadcast_shape(p.name, p.a.shape(), p.b.shape()));
  Tensor out = zip_or_trace(Zip::where, shape, {&chosen, &p.a, &p.b});
  record(p.name, out, saved(constant(chosen)),
         wrt(p.a, [](auto& g, auto& chosen) { return where(chosen, g, 0); }),
         wrt(p.b, [](auto& g, auto& chosen) { return where(chosen, 0, g); }));
  return out;
}

}  // namespace xtape
