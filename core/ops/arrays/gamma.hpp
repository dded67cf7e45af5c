#pragma once

#include <array>
#include <cmath>

#include "ops/averaging.hpp"

// The logarithm of the gamma function and its derivatives, for one number. Each moves its argument up by
// Γ(x + 1) = x Γ(x), until a few terms of Stirling's series give every digit.
namespace xtape {

/// Not std::lgamma, which keeps the sign in a global variable that threads would race for.
inline double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

/// How far an argument moves up for the digits of float, and of double.
constexpr int float_steps = 8, double_steps = 10;

/// x (x + 1) (x + 2) ..., with `float_steps` factors.
inline double rising_product(double x) {
  double product = x;
  for (int step = 1; step < float_steps; ++step) product *= x + step;
  return product;
}

/// `log_gamma` to float's digits, given the logarithms of x + `float_steps` and of the rising product.
inline double log_gamma(double x, double log_moved, double log_product) {
  const double moved = x + float_steps, inverse = 1 / moved, square = inverse * inverse;
  const double series =
      inverse * (1. / 12 - square * (1. / 360 - square * (1. / 1260 - square * (1. / 1680))));
  const double value = (moved - 0.5) * log_moved - moved + log_root_two_pi + series - log_product;
  // Near the zeros at 1 and 2, too many digits cancel.
  return x > 0 && std::abs(value) > 1e-3 ? value : log_gamma(x);
}

/// The nth derivative of digamma.
class Polygamma {
 public:
  Polygamma(int n, int steps)
      : n_(n), steps_(steps + 2 * n), factor_((n % 2 == 1 ? 1 : -1) * std::tgamma(n + 1)) {
    double ratio = (n + 1) / 2.0;  // (n + k - 1)! / (n! k!)
    for (int k = 2; double& coefficient : coefficients_) {
      coefficient *= ratio;
      ratio *= (n + k) * (n + k + 1.0) / ((k + 1) * (k + 2));
      k += 2;
    }
  }

  double operator()(double x) const {
    if (!(x < 0)) return factor_ * sum_from(x);
    // The terms with x + k < 0 mirror those of two positive arguments.
    const double below = std::floor(x), mirrored = sum_from(below + 1 - x) - sum_from(1 - x);
    if (x == below && n_ == 0) return NAN;
    return factor_ * (sum_from(x - below) + (n_ % 2 == 1 ? mirrored : -mirrored));
  }

 private:
  /// Σ 1 / (x + k)ⁿ⁺¹ over k from 0; for n = 0, where that diverges, -digamma(x).
  double sum_from(double x) const {
    double sum = 0;
    if (n_ == 0) {  // the two usual orders need no inner loop
      for (int k = 0; k < steps_; ++k) sum += 1 / x++;
    } else if (n_ == 1) {
      for (int k = 0; k < steps_; ++k, ++x) sum += 1 / (x * x);
    } else {
      for (int k = 0; k < steps_; ++k, ++x) sum += nth_power(1 / x) / x;
    }
    const double inverse = 1 / x;
    double series = 0;
    for (size_t k = coefficients_.size(); k-- > 0;)
      series = (series + coefficients_[k]) * (inverse * inverse);
    return sum + nth_power(inverse) * ((n_ == 0 ? -std::log(x) : 1.0 / n_) + inverse / 2 + series);
  }

  double nth_power(double base) const {
    double power = 1;
    for (int i = 0; i < n_; ++i) power *= base;
    return power;
  }

  int n_, steps_;
  double factor_;
  /// Bernoulli's numbers, which the constructor scales.
  std::array<double, 7> coefficients_ = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6};
};

}  // namespace xtape
