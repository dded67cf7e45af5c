#pragma once

#include "simd.hpp"

// exp, log and their kin, from their series. xsimd's own take three to five times as long, since they work
// on one register at a time, and its exp overflows too early: at 88.4 in float.
namespace xtape::kernels::XTAPE_SET {
namespace {

/// A register of floating-point numbers, seen as bits.
template <class T>
struct Bits {
  using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  typedef Word Words __attribute__((vector_size(sizeof(Register<T>))));  // NOLINT(modernize-use-using)
  static constexpr int mantissa = std::numeric_limits<T>::digits - 1,
                       bias = std::numeric_limits<T>::max_exponent - 1;
  /// Adding this rounds to a whole number, which then stands in the low bits.
  static constexpr T rounder = 1.5 * (Word{1} << mantissa);
  static constexpr Word of(T x) { return __builtin_bit_cast(Word, x); }
};

// ln 2 in two parts, the first short enough that its multiples are exact.
constexpr double ln2_high = 0.693359375, ln2_low = -2.121944400546905827679e-4;

/// The sum over k from `first` to `last` of `coefficient(k)` · x^(k - first).
template <int first, int last, class V, class Coefficient>
V series(V x, Coefficient coefficient) {
  constexpr double own = coefficient(first);
  if constexpr (first == last) {
    return own;
  } else {
    return series<first + 1, last>(x, coefficient) * x + own;
  }
}

constexpr double factorial(int k) { return k == 0 ? 1 : k * factorial(k - 1); }

/// exp(x) = 2ⁿ · exp(r) with |r| ≤ ln 2 / 2.
template <class T, int N>
struct Exponential {
  using V = Vec<T, N>;
  using B = Bits<T>;
  static constexpr T offset = B::rounder + B::bias;
  V rounded, r, slope;  // n, biased, in the low bits; r; (exp(r) - 1) / r

  explicit Exponential(V x) : rounded(x * 1.4426950408889634 + offset) {
    const V n = rounded - offset;
    r = x - n * ln2_high - n * ln2_low;
    slope = series < 1, sizeof(T) == 4 ? 7 : 13 > (r, [](int k) { return 1 / factorial(k); });
  }
  /// 2ⁿ where that is normal, with 0 one step below and infinity one step above.
  V power() const {
    return V::apply([](Register<T> v) { return Register<T>(typename B::Words(v) << B::mantissa); }, rounded);
  }
  /// value · 2ⁿ, as two factors, so that results near overflow and underflow come out right.
  V scaled(V value) const {
    const auto scale = [](Register<T> part, Register<T> whole) {
      const auto both = typename B::Words(whole) - (B::of(B::rounder) - B::bias), half = both >> 1;
      return part * Register<T>(half << B::mantissa) * Register<T>((both - half) << B::mantissa);
    };
    return V::apply(scale, value, rounded);
  }
};

template <class T, int N>
Vec<T, N> exp(Vec<T, N> x) {
  const Exponential<T, N> e(sizeof(T) == 4 ? bounded(x, -104, 89) : bounded(x, -746, 710));
  return e.scaled(e.slope * e.r + 1.0);
}

template <class T, int N>
Vec<T, N> flushed_exp(Vec<T, N> x) {
  const Exponential<T, N> e(sizeof(T) == 4 ? bounded(x, -88, 89) : bounded(x, -709, 710));
  return (e.slope * e.r + 1.0) * e.power();
}

/// From exp(2|x|) - 1, which is computed without cancelling near 0.
template <class T, int N>
Vec<T, N> tanh(Vec<T, N> x) {
  using V = Vec<T, N>;
  const Exponential<T, N> e(2.0 * bounded(larger(x, -x), 0, 20));
  const V power = e.power(), less_one = power * (e.slope * e.r) + (power - 1.0),
          y = less_one / (less_one + 2.0);
  return where(less(x, 0.0), -y, y);
}

/// x = 2ⁿ · (1 + f) with 1 + f between √½ and √2, and log(1 + f) = 2 atanh(s) with s = f / (2 + f).
template <class T, int N>
Vec<T, N> log(Vec<T, N> x) {
  using V = Vec<T, N>;
  using B = Bits<T>;
  using Words = typename B::Words;
  using Limits = std::numeric_limits<T>;
  const auto denormal = less(x, Limits::min());
  const V normal = where(denormal, x * 0x1p54, x);
  static constexpr auto shift = B::of(1) - B::of(0.7071067811865476), fraction = (B::of(1) & -B::of(1)) - 1;
  const V f =
      V::apply([](Register<T> v) { return Register<T>(((Words(v) + shift) & fraction) + B::of(1) - shift); },
               normal) -
      1.0;
  const V biased = V::apply(
      [](Register<T> v) { return Register<T>(((Words(v) + shift) >> B::mantissa) + B::of(B::rounder)); },
      normal);
  const V n = biased - where(denormal, B::rounder + B::bias + 54, B::rounder + B::bias);

  const V s = f / (2.0 + f), square = s * s;
  const V rest = square * series < 1,
          sizeof(T) == 4 ? 4 : 10 > (square, [](int k) { return 2.0 / (2 * k + 1); });
  const V y = n * ln2_high + (f - (s * (f - rest) - n * ln2_low));
  // Zero, negative numbers, infinity and NaN.
  const V unusual = where(less(x, 0.0), Limits::quiet_NaN(), where(less(x, 1.0), -Limits::infinity(), x));
  return where(less(0.0, x), where(less(x, Limits::infinity()), y, x), unusual);
}

/// The second term restores what rounding 1 + x lost.
template <class T, int N>
Vec<T, N> log1p(Vec<T, N> x) {
  const Vec<T, N> u = 1.0 + x, lost = x - (u - 1.0);
  return log(u) + where(less(0.0, larger(lost, -lost)), lost / u, 0.0);
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
