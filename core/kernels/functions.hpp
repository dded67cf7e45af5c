#pragma once

#include "simd.hpp"

// The vocabulary of formulas.hpp for Vec, and the loop that applies a formula.
namespace xtape::kernels::XTAPE_SET {
namespace {

// xsimd's long functions are called, not inlined, to keep the library small.
#define XTAPE_FROM_XSIMD(function, inlining)                                          \
  template <class T>                                                                  \
  [[inlining]] inline Batch<T> function##_batch(Batch<T> x) {                         \
    return xsimd::function(x);                                                        \
  }                                                                                   \
  template <class T, int N>                                                           \
  Vec<T, N> function(Vec<T, N> x) {                                                   \
    return Vec<T, N>::apply([](Batch<T> part) { return function##_batch(part); }, x); \
  }
XTAPE_FROM_XSIMD(abs, gnu::always_inline)
XTAPE_FROM_XSIMD(sqrt, gnu::always_inline)
XTAPE_FROM_XSIMD(log, gnu::noinline)
XTAPE_FROM_XSIMD(log1p, gnu::noinline)
XTAPE_FROM_XSIMD(sin, gnu::noinline)
XTAPE_FROM_XSIMD(cos, gnu::noinline)
XTAPE_FROM_XSIMD(tanh, gnu::noinline)
XTAPE_FROM_XSIMD(erf, gnu::noinline)
#undef XTAPE_FROM_XSIMD

/// 1 + r + r²/2! + ... up to the given degree.
template <int degree, int term = 0, class V>
V exp_series(V r, double coefficient = 1) {
  if constexpr (term == degree) {
    return coefficient;
  } else {
    return exp_series<degree, term + 1>(r, coefficient / (term + 1)) * r + coefficient;
  }
}

/// exp(x) = 2ⁿ · exp(r) with |r| ≤ ln 2 / 2. xsimd's own overflows too early, at 88.4 in float.
template <class T, int N>
Vec<T, N> exp(Vec<T, N> x) {
  using V = Vec<T, N>;
  using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  typedef Word Words __attribute__((vector_size(sizeof(Register<T>))));  // NOLINT(modernize-use-using)
  constexpr bool single = sizeof(T) == 4;
  constexpr int mantissa = std::numeric_limits<T>::digits - 1,
                bias = std::numeric_limits<T>::max_exponent - 1;
  // Adding this rounds to a whole number, which then stands in the low bits.
  constexpr T rounder = 1.5 * (Word{1} << mantissa);
  // ln 2 in two parts, the first short enough that n times it is exact.
  constexpr double ln2_high = 0.693359375, ln2_low = -2.121944400546905827679e-4;

  x = single ? formulas::bounded(x, -104, 89) : formulas::bounded(x, -746, 710);
  const V rounded = x * 1.4426950408889634 + rounder, n = rounded - rounder;
  const V series = exp_series < single ? 7 : 13 > (x - n * ln2_high - n * ln2_low);
  // 2ⁿ goes in as two factors, so that results near overflow and underflow come out right.
  const auto scale = [](Register<T> value, Register<T> whole) {
    const Words both = Words(whole) - (__builtin_bit_cast(Word, rounder) - 2 * bias), half = both >> 1;
    return value * Register<T>(half << mantissa) * Register<T>((both - half) << mantissa);
  };
  return V::apply(scale, series, rounded);
}

/// The tail is density · t · P(t) with t = 1 / (1 + 0.3 |x|), so gelu and its slope share one exp and need
/// no erf. P is a minimax fit on |x| ≤ 14.5, past which the density is 0, with relative error 1.7e-7.
template <int N>
Vec<float, N> normal_cdf(Vec<float, N> x) {
  using V = Vec<float, N>;
  const V t = 1.0 / (1.0 + 0.3 * abs(x));
  V p = 0.0887967846;
  for (double c :
       {-0.391442169, 0.512766636, -0.130447104, 0.32008478, 0.251101186, 0.302580874, 0.299872945}) {
    p = p * t + c;
  }
  const V tail = formulas::normal_density(x) * (t * p);
  return where(less(x, 0.0), tail, 1.0 - tail);
}

template <class T, class Formula>
[[gnu::flatten]] void map(const void* erased, int64_t count, const T* x, T* value, T* slope) {
  const Formula formula = *static_cast<const Formula*>(erased);
  each_vector<T, 4>(count, [&](int64_t i, auto io) {
    const auto in = io.load(x + i), out = formula.value(in);
    io.store(value + i, out);
    if (slope) io.store(slope + i, formula.slope(in, out));
  });
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
