#pragma once

#include <cmath>

// Each function of one number, written once. V is a SIMD vector in the kernels, and a Tensor on a
// higher-order tape and in the trace of an export.
// `slope` gets the argument and the value; where it repeats work of `value`, the compiler shares it.
namespace xtape::formulas {
// NOLINTBEGIN(performance-unnecessary-value-param): by value, a vector stays in its registers

// The vocabulary, for double. The other number types bring their own overloads.
using std::abs, std::cos, std::erf, std::exp, std::log, std::log1p, std::sin, std::sqrt, std::tanh;
inline bool less(double a, double b) { return a < b; }
inline double where(bool condition, double a, double b) { return condition ? a : b; }

/// May give 0 for a denormal, and infinity for the reciprocal of one, which is quicker on vectors.
template <class V>
V flushed_exp(V x) {
  return exp(x);
}
template <class V>
V sigmoid(V x) {
  return 1.0 / (1.0 + flushed_exp(-x));
}
template <class V>
V normal_density(V x) {
  return 0.3989422804014327 * flushed_exp(-0.5 * x * x);
}
template <class V>
V normal_cdf(V x) {
  return 0.5 + 0.5 * erf(x * 0.7071067811865476);
}
/// Lets NaN through.
template <class V>
V bounded(V x, double low, double high) {
  return where(less(x, low), low, where(less(high, x), high, x));
}

// clang-format off
struct Gelu {
  static constexpr const char* name = "gelu";
  template <class V> V value(V x) const { return x * normal_cdf(x); }
  template <class V> V slope(V x, V) const { return normal_cdf(x) + x * normal_density(x); }
};
/// Uses (1 + tanh u) / 2 = sigmoid(2u). Beyond ±30 the gate has saturated, and x³ must not overflow.
struct GeluTanh {
  static constexpr const char* name = "gelu_tanh";
  static constexpr double linear = 1.5957691216057308, cubic = 0.044715 * linear;
  template <class V> static V gate(V x) { return sigmoid(x * (linear + cubic * x * x)); }
  template <class V> V value(V x) const { return x * gate(x); }
  template <class V> V slope(V x, V) const {
    const V s = gate(x), near = bounded(x, -30, 30);
    return s + s * (1.0 - s) * near * (linear + 3 * cubic * near * near);
  }
};
struct Relu {
  static constexpr const char* name = "relu";
  template <class V> V value(V x) const { return where(less(x, 0.0), 0.0, x); }
  template <class V> V slope(V x, V) const { return where(less(0.0, x), 1.0, 0.0); }
};
struct Silu {
  static constexpr const char* name = "silu";
  template <class V> V value(V x) const { return x * sigmoid(x); }
  template <class V> V slope(V x, V y) const { const V s = sigmoid(x); return s + y * (1.0 - s); }
};
struct QuickGelu {
  static constexpr const char* name = "quick_gelu";
  template <class V> V value(V x) const { return x * sigmoid(1.702 * x); }
  template <class V> V slope(V x, V y) const { const V s = sigmoid(1.702 * x); return s + y * (1.0 - s) * 1.702; }
};

struct LeakyRelu {
  static constexpr const char* name = "leaky_relu";
  double leak;
  template <class V> V value(V x) const { return where(less(0.0, x), x, leak * x); }
  template <class V> V slope(V x, V) const { return where(less(0.0, x), 1.0, leak); }
};
struct Sigmoid {
  static constexpr const char* name = "sigmoid";
  template <class V> V value(V x) const { return sigmoid(x); }
  template <class V> V slope(V, V y) const { return y * (1.0 - y); }
};
struct Softplus {
  static constexpr const char* name = "softplus";
  template <class V> V value(V x) const { return Relu().value(x) + log1p(exp(-abs(x))); }
  template <class V> V slope(V x, V) const { return sigmoid(x); }
};
struct Tanh {
  static constexpr const char* name = "tanh";
  template <class V> V value(V x) const { return tanh(x); }
  template <class V> V slope(V, V y) const { return 1.0 - y * y; }
};
struct Exp {
  static constexpr const char* name = "exp";
  template <class V> V value(V x) const { return exp(x); }
  template <class V> V slope(V, V y) const { return y; }
};
struct Log {
  static constexpr const char* name = "log";
  template <class V> V value(V x) const { return log(x); }
  template <class V> V slope(V x, V) const { return 1.0 / x; }
};
struct Log1p {
  static constexpr const char* name = "log1p";
  template <class V> V value(V x) const { return log1p(x); }
  template <class V> V slope(V x, V) const { return 1.0 / (1.0 + x); }
};
struct Sqrt {
  static constexpr const char* name = "sqrt";
  template <class V> V value(V x) const { return sqrt(x); }
  template <class V> V slope(V, V y) const { return 0.5 / y; }
};
struct Abs {
  static constexpr const char* name = "abs";
  template <class V> V value(V x) const { return abs(x); }
  template <class V> V slope(V x, V) const { return where(less(x, 0.0), -1.0, Relu().slope(x, x)); }
};
struct Sin {
  static constexpr const char* name = "sin";
  template <class V> V value(V x) const { return sin(x); }
  template <class V> V slope(V x, V) const { return cos(x); }
};
struct Cos {
  static constexpr const char* name = "cos";
  template <class V> V value(V x) const { return cos(x); }
  template <class V> V slope(V x, V) const { return -sin(x); }
};
struct Erf {
  static constexpr const char* name = "erf";
  template <class V> V value(V x) const { return erf(x); }
  template <class V> V slope(V x, V) const { return 1.1283791670955126 * exp(-x * x); }
};
struct Clamp {
  static constexpr const char* name = "clamp";
  double low, high;
  template <class V> V value(V x) const { return bounded(x, low, high); }
  template <class V> V slope(V x, V) const { return where(less(x, low), 0.0, where(less(high, x), 0.0, 1.0)); }
};
struct Square {
  static constexpr const char* name = "square";
  template <class V> V value(V x) const { return x * x; }
  template <class V> V slope(V x, V) const { return 2.0 * x; }
};
struct Huber {
  static constexpr const char* name = "huber_loss";
  double delta;
  template <class V> V value(V x) const { const V near = slope(x, x); return near * (x - 0.5 * near); }
  template <class V> V slope(V x, V) const { return bounded(x, -delta, delta); }
};
// clang-format on

template <class... Formulas>
struct List {
  static constexpr int size = sizeof...(Formulas);
  template <class... More>
  using Plus = List<Formulas..., More...>;
};

/// In the order of `enum class Activation`.
using Activations = List<Gelu, GeluTanh, Relu, Silu, QuickGelu>;
using All = Activations::Plus<LeakyRelu, Sigmoid, Softplus, Tanh, Exp, Log, Log1p, Sqrt, Abs, Sin, Cos, Erf,
                              Clamp, Square, Huber>;

// NOLINTEND(performance-unnecessary-value-param)
}  // namespace xtape::formulas
