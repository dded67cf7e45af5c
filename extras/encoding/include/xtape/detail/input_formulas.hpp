#pragma once

#include <cmath>
#include <cstddef>

#include <xtape/detail/formulas.hpp>

// How a raw value becomes a network's inputs. V is double here, and a Tensor when a model is exported.
namespace xtape::inputs {

using formulas::less, formulas::where, std::abs, std::cos, std::isnan, std::sin;

/// The identity up to 3, and never past 8: one wild value cannot swamp the others.
template <class V>
V soft_clip(const V& z) {
  constexpr double knee = 3, room = 5;
  const V excess = abs(z) - knee, clipped = knee + room - room / (1 + excess / room);
  return where(less(0.0, excess), where(less(z, 0.0), -clipped, clipped), z);
}

/// NaN is a missing value, which gets the mean.
template <class V>
V standardise(const V& value, const V& mean, const V& scale) {
  return where(isnan(value), 0.0, soft_clip<V>((value - mean) / scale));
}

inline constexpr double full_turn = 6.283185307179586;

template <class V>
V season_sine(const V& value, const V& period) {
  return where(isnan(value), 0.0, sin(full_turn * (value / period)));
}
template <class V>
V season_cosine(const V& value, const V& period) {
  return where(isnan(value), 0.0, cos(full_turn * (value / period)));
}

}  // namespace xtape::inputs
