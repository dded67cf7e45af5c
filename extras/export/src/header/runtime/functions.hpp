#pragma once

#include "vectors.hpp"

// An exported header's functions of one number, or of a few. All let NaN through.
namespace xtape::runtime {

template <class T>
inline constexpr T most = std::is_integral_v<T> ? std::numeric_limits<T>::max()
                                                : std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T least = std::is_integral_v<T> ? std::numeric_limits<T>::min() : -most<T>;

// clang-format off
template <class V> [[gnu::always_inline]] inline V where(V condition, V a, V b) { return condition != V() ? a : b; }
template <class V> [[gnu::always_inline]] inline V maximum(V a, V b) { return a != a ? a : b < a ? a : b; }
template <class V> [[gnu::always_inline]] inline V minimum(V a, V b) { return a != a ? a : a < b ? a : b; }
template <class V> [[gnu::always_inline]] inline V relu(V x) { return x < V() ? V() : x; }
template <class V> [[gnu::always_inline]] inline V abs(V x) { return x < V() ? -x : x; }
template <class V, class Mask> [[gnu::always_inline]] inline V one_if(Mask mask) { return mask ? all<V>(1) : V(); }
template <class V> [[gnu::always_inline]] inline V sign(V x) { return V() < x ? all<V>(1) : x < V() ? all<V>(-1) : x; }
// clang-format on

template <class V>
[[gnu::always_inline]] inline V clamp(V x, V low, V high) {
  x = x < low ? low : x;
  return high < x ? high : x;
}

/// By its bits, so that a missing value is noticed under -ffast-math too.
template <class V>
[[gnu::always_inline]] inline V is_nan(V x) {
  using Word = std::conditional_t<sizeof(Element<V>) == 4, std::int32_t, std::int64_t>;
  constexpr Word infinity = static_cast<Word>(sizeof(Word) == 4 ? 0x7F800000 : 0x7FF0000000000000);
  Vector<Word, lanes<V>> bits;
  std::memcpy(&bits, &x, sizeof x);
  return one_if<V>((bits & std::numeric_limits<Word>::max()) > infinity);
}

/// Python's %, with 0 where an integer would be divided by 0.
template <class T>
T remainder(T a, T b) {
  T rest = 0;
  if constexpr (std::is_integral_v<T>) {
    if (b != 0 && b != -1) rest = a % b;
  } else {
    rest = std::fmod(a, b);
  }
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/// The C library takes one number at a time, so vectors of floats have these three of their own.
template <class V>
inline constexpr bool is_floats = lanes<V> > 1 && std::is_same_v<Element<V>, float>;

/// 2ⁿ · exp(r), where n is the whole number nearest to x / ln 2, and r is small enough for a short series.
template <class V>
[[gnu::always_inline]] inline V exp(V x) {
#ifdef __GNUC__
  if constexpr (is_floats<V>) {
    x = clamp(x, all<V>(-88), all<V>(89));  // whose 2ⁿ are written as 0 and as infinity
    using Bits = Vector<std::uint32_t, lanes<V>>;
    const auto exponent = __builtin_convertvector(x * 1.442695F + 127.5F, Vector<std::int32_t, lanes<V>>);
    const V n = __builtin_convertvector(exponent - 127, V);
    const V r = x - n * 0.693359375F + n * 2.1219444e-4F;  // ln 2 in two parts, of which the first is exact
    const V series =
        1 + r * (1 + r * (1.F / 2 + r * (1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720))))));
    return series * V(Bits(exponent) << 23);
  }
#endif
  return by_lane([](auto one) { return std::exp(one); }, x);
}

template <class V>
[[gnu::always_inline]] inline V tanh(V x) {
  if constexpr (is_floats<V>) {
    // Near 0, where the first form cancels, the series is exact.
    const V far = 1 - 2 / (exp(x + x) + 1), square = x * x;
    return square < 1.F / 64 ? x + x * square * (square * (2.F / 15) - 1.F / 3) : far;
  }
  return by_lane([](auto one) { return std::tanh(one); }, x);
}

/// For floats, formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7.
template <class V>
[[gnu::always_inline]] inline V erf(V x) {
  if constexpr (is_floats<V>) {
    const V t = 1 / (1 + 0.3275911F * abs(x));
    const V series = t * (0.254829592F +
                          t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F))));
    const V size = 1 - series * exp(-x * x);
    return x < 0 ? -size : size;
  }
  return by_lane([](auto one) { return std::erf(one); }, x);
}

template <class V>
[[gnu::always_inline]] inline V sigmoid(V x) {
  return 1 / (1 + exp(-x));
}

}  // namespace xtape::runtime
