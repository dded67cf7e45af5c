#pragma once

#include "simd.hpp"

// exp, log and their kin, from their series. xsimd's own take three to five times as long, since they work
// on one register at a time, and its exp overflows too early: at 88.4 in float.
namespace xtape::kernels::XTAPE_SET {
namespace {

/// A register of floating-point numbers, seen as bits: a sign, a biased exponent and a mantissa.
template <class T>
struct Bits {
  using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  typedef Word Words __attribute__((vector_size(sizeof(Register<T>))));  // NOLINT(modernize-use-using)
  static constexpr int mantissa = std::numeric_limits<T>::digits - 1;    // its number of bits
  static constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
  /// So large that its last bit is worth 1. Adding it rounds a small number to a whole one, which then stands
  /// in the low bits; and an integer added to its bits adds that much to its value.
  static constexpr T rounder = 1.5 * (Word{1} << mantissa);
  static constexpr Word of(T x) { return __builtin_bit_cast(Word, x); }
};

// ln 2 in two parts, the first short enough that its multiples are exact.
constexpr double ln2_high = 0.693359375, ln2_low = -2.121944400546905827679e-4;
constexpr double log2_of_e = 1.4426950408889634, root_half = 0.7071067811865476;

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

/// exp(x) = 2ⁿ · exp(r), where n is the whole number nearest to x / ln 2. Then |r| ≤ ln 2 / 2, where a short
/// series is exact, and 2ⁿ is made by writing n into the bits of an exponent.
template <class T, int N>
struct Exponential {
  using V = Vec<T, N>;
  using B = Bits<T>;
  static constexpr T offset = B::rounder + B::bias;
  static constexpr int terms = sizeof(T) == 4 ? 7 : 13;  // the next would be below the last digit
  V rounded;                                             // has n + bias in its low bits
  V r;
  V slope;  // (exp(r) - 1) / r

  explicit Exponential(V x) : rounded(x * log2_of_e + offset) {
    const V n = rounded - offset;
    r = x - n * ln2_high - n * ln2_low;
    slope = series<1, terms>(r, [](int k) { return 1 / factorial(k); });
  }
  /// 2ⁿ where that is normal, with 0 one step below and infinity one step above.
  V power() const {
    return V::apply([](Register<T> v) { return Register<T>(typename B::Words(v) << B::mantissa); }, rounded);
  }
  /// value · 2ⁿ, as two factors, so that results near overflow and underflow come out right.
  V scaled(V value) const {
    const auto scale = [](Register<T> part, Register<T> whole) {
      // n + 2 · bias, to be shared between the two factors' exponents.
      const auto both = typename B::Words(whole) - (B::of(B::rounder) - B::bias), half = both >> 1;
      return part * Register<T>(half << B::mantissa) * Register<T>((both - half) << B::mantissa);
    };
    return V::apply(scale, value, rounded);
  }
};

/// Beyond the bounds the result is 0 or infinity, and n would not fit in an exponent.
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

/// Takes a positive, normal number apart as 2ⁿ · m, with m from √½ up to √2, where log m is small.
///
/// The bits already hold such a pair, but with m from 1 up to 2. Adding the distance from the bits of √½ to
/// those of 1 makes the mantissa carry into the exponent at √2 instead.
template <class T>
struct SplitAtRootTwo {
  using B = Bits<T>;
  using Words = typename B::Words;
  static constexpr auto distance = B::of(1) - B::of(root_half);
  static constexpr auto mantissa_mask = (typename B::Word{1} << B::mantissa) - 1;

  /// m: what is left in the mantissa, counted from √½.
  static Register<T> factor(Register<T> x) {
    return Register<T>(((Words(x) + distance) & mantissa_mask) + B::of(root_half));
  }
  /// n + bias + rounder: the exponent's bits, moved into the low bits of `rounder`.
  static Register<T> offset_exponent(Register<T> x) {
    return Register<T>(((Words(x) + distance) >> B::mantissa) + B::of(B::rounder));
  }
};

/// log x = n · ln 2 + log(1 + f), where x = 2ⁿ · (1 + f).
template <class T, int N>
Vec<T, N> log(Vec<T, N> x) {
  using V = Vec<T, N>;
  using Limits = std::numeric_limits<T>;
  using Split = SplitAtRootTwo<T>;
  // A denormal has no exponent to read, so it is first made 2⁵⁴ times as large.
  const auto denormal = less(x, Limits::min());
  const V normal = where(denormal, x * 0x1p54, x);
  constexpr T offset = Bits<T>::rounder + Bits<T>::bias;
  const V f = V::apply(Split::factor, normal) - 1.0;
  const V n = V::apply(Split::offset_exponent, normal) - where(denormal, offset + 54, offset);

  // With s = f / (2 + f), log(1 + f) = 2s + 2s³/3 + 2s⁵/5 + … = 2s + s · rest. And 2s = f - s · f, which
  // leaves the exact f as the largest term, and rounding errors in the small ones only.
  constexpr int terms = sizeof(T) == 4 ? 4 : 10;  // the next would be below the last digit
  const V s = f / (2.0 + f), square = s * s;
  const V rest = square * series<1, terms>(square, [](int k) { return 2.0 / (2 * k + 1); });
  const V y = n * ln2_high + (f - (s * (f - rest) - n * ln2_low));

  // A negative number gives NaN and zero gives -inf; infinity and NaN give themselves.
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
