#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

// Python's divmod, for one pair of numbers. The two ways give the same bits.
namespace xtape {

/// a = quotient · b + remainder, and the remainder has the sign of b.
template <class T>
struct Division {
  /// From a remainder that is smaller than b, of either sign.
  Division(T near_quotient, T rest, T b) {
    const bool overshot = ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0));
    quotient = near_quotient + (overshot ? T(-1) : T(0));
    remainder = rest + (overshot ? b : T(0));
  }

  T quotient, remainder;
};

inline Division<int64_t> divide_anything(int64_t a, int64_t b) {
  if (b == -1) return {static_cast<int64_t>(-static_cast<uint64_t>(a)), 0, b};  // the least int64 would trap
  return {a / b, a % b, b};
}

inline Division<double> divide_anything(double a, double b) {
  const double rest = std::fmod(a, b);
  return {b == 0 ? a / b : std::round((a - rest) / b), rest, b};
}

/// a - quotient · b without rounding, for a quotient of at most 21 bits.
inline float exact_rest(float a, float b, float quotient) { return a - static_cast<double>(quotient) * b; }
inline double exact_rest(double a, double b, double quotient) {
  // Half of b's digits at a time, so that each product fits.
  constexpr uint64_t lower_digits = (uint64_t{1} << 26) - 1;
  const double upper = std::bit_cast<double>(std::bit_cast<uint64_t>(b) & ~lower_digits);
  return a - quotient * upper - quotient * (b - upper);
}

/// As exact as fmod, with no call and no branch, so that it is vectorised. Gives NaN where it cannot be
/// exact.
template <class T>
Division<T> divide_quickly(T a, T b) {
  // Adding `rounder` leaves no room for a fraction.
  constexpr T longest_quotient = 0x1p21, rounder = 1.5 / std::numeric_limits<T>::epsilon();
  const T quotient = a / b + rounder - rounder, rest = exact_rest(a, b, quotient);
  const T unless_exact = std::abs(quotient) + 0 * rest < longest_quotient ? 0 : NAN;
  return {quotient + unless_exact, rest + unless_exact, b};
}

}  // namespace xtape
