#pragma once

#include <cmath>
#include <cstddef>

// How a raw value becomes a network's inputs. Exported headers carry this text, so it is plain C++17.
namespace xtape::inputs {

/// The identity up to 3, and never past 8: one wild value cannot swamp the others.
inline double soft_clip(double z) {
  constexpr double knee = 3, room = 5;
  const double excess = std::abs(z) - knee;
  return excess <= 0 ? z : std::copysign(knee + room - room / (1 + excess / room), z);
}

/// NaN is a missing value, which gets the mean.
inline double standardise(double value, double mean, double scale) {
  return std::isnan(value) ? 0 : soft_clip((value - mean) / scale);
}

/// Writes the standardised value, a sine and a cosine for each period, and the indicator if there is one.
template <class T>
void encode_number(double value, double mean, double scale, const double* periods, std::size_t period_count,
                   bool indicator, T* out) {
  const bool missing = std::isnan(value);
  *out++ = static_cast<T>(standardise(value, mean, scale));
  for (std::size_t i = 0; i < period_count; ++i) {
    const double angle = 6.283185307179586 * (value / periods[i]);
    *out++ = static_cast<T>(missing ? 0 : std::sin(angle));
    *out++ = static_cast<T>(missing ? 0 : std::cos(angle));
  }
  if (indicator) *out = missing;
}

}  // namespace xtape::inputs
