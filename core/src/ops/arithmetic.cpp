#include "apply.hpp"
#include "pair.hpp"

// Functions of two or three broadcast elements.
namespace xtape {
namespace {

using kernels::Zip;

const auto unchanged = [](const Tensor& g) { return g; };

Tensor times(const Pair& p, Zip operation) {
  Tensor out = p.zipped(operation);
  if (!Tape::current()) return out;
  // A factor is needed only for the other's gradient, and what is not kept may be freed or changed.
  const Tensor unneeded;
  record(p.name, out, saved(recording(p.b) ? p.a : unneeded, recording(p.a) ? p.b : unneeded),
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
  return p.a.is(p.b) && recording(p.a) && Tape::current()->options().higher_order
             ? apply(formulas::Square(), p.a, p.name)
             : times(p, Zip::multiply);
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
  // The guards keep 0 · inf out of the slopes of x⁰ and of 0ʸ, which are 0.
  record(p.name, out, saved(p.a, p.b, out),
         wrt(p.a, [](auto& g, auto& a, auto& b, auto&) { return g * b * pow(a, where(b, b - 1, 0)); }),
         wrt(p.b, [](auto& g, auto& a, auto&, auto& out) { return g * out * log(where(a, a, 1)); }));
  return out;
}

Tensor minimum(const Operand& a, const Operand& b) { return extreme({"minimum", a, b}, Zip::minimum); }
Tensor maximum(const Operand& a, const Operand& b) { return extreme({"maximum", a, b}, Zip::maximum); }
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
  Tensor out = zip(Zip::where, shape, {&chosen, &p.a, &p.b});
  record(p.name, out, saved(constant(chosen)),
         wrt(p.a, [](auto& g, auto& chosen) { return where(chosen, g, 0); }),
         wrt(p.b, [](auto& g, auto& chosen) { return where(chosen, 0, g); }));
  return out;
}

}  // namespace xtape
