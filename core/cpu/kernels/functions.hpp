#pragma once

#include "exponential.hpp"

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
XTAPE_FROM_XSIMD(sin, gnu::noinline)
XTAPE_FROM_XSIMD(cos, gnu::noinline)
#undef XTAPE_FROM_XSIMD

#ifdef __aarch64__
/// xsimd's is an estimate here.
template <int N>
Vec<float, N> sqrt(Vec<float, N> x) {
  return Vec<float, N>::apply([](float32x4_t part) { return vsqrtq_f32(part); }, x);
}
#endif

template <class V, size_t count>
V polynomial(V x, const double (&highest_first)[count]) {
  V sum = highest_first[0];
#pragma GCC unroll 32
  for (size_t i = 1; i < count; ++i) sum = sum * x + highest_first[i];
  return sum;
}

/// The tail is density · t · P(t) with t = 1 / (1 + c |x|), so gelu and its slope share one exp and need no
/// erf. P is fitted, to the type's precision, out to where the density underflows.
template <class T, int N>
Vec<T, N> normal_cdf(Vec<T, N> x) {
  using V = Vec<T, N>;
  constexpr bool single = sizeof(T) == 4;
  static constexpr double in_t[] = {0.0887967846, -0.391442169, 0.512766636, -0.130447104,
                                    0.32008478,   0.251101186,  0.302580874, 0.299872945};
  static constexpr double in_2t_less_1[] = {
      -6.049387276346604e-10,  -4.555512060361065e-11, 8.725588059687961e-09,  -9.135778572007246e-09,
      -4.786458109807694e-08,  9.667012807747812e-08,  1.6523849358530496e-07, -6.3906791904041e-07,
      -3.9174345184648863e-07, 3.7091159689864127e-06, 4.480633108141238e-07,  -2.2023349544699425e-05,
      -1.1955780481211348e-06, 0.00014481720143001562, 8.356111934593173e-05,  -0.0010219639043080122,
      -0.002180573815553668,   0.0047251127143040595,  0.037847940577974,      0.11688524074961919,
      0.24260238871689957,     0.38094272770499554,    0.47330476582712133};
  const V t = 1.0 / (1.0 + (single ? 0.3 : 0.25) * abs(x));
  const V fitted = single ? polynomial(t, in_t) : polynomial(2.0 * t - 1.0, in_2t_less_1);
  const V tail = formulas::normal_density(x) * (t * fitted);
  return where(less(x, 0.0), tail, 1.0 - tail);
}

/// Its own series near zero, and the normal tail beyond. xsimd's is 30 units out in double's last place.
template <class T, int N>
Vec<T, N> erf(Vec<T, N> x) {
  const auto term = [](int k) { return 1.1283791670955126 / (factorial(k) * (2 * k + 1)); };
  constexpr int terms = sizeof(T) == 4 ? 7 : 14;
  const Vec<T, N> near = x * series<0, terms>(-x * x, term);
  return where(less(abs(x), 0.75), near, 2.0 * normal_cdf(x * 1.4142135623730951) - 1.0);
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
