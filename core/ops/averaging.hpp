#pragma once

#include <xtape/loss.hpp>

#include "common.hpp"

// What the losses share.
namespace xtape {

/// log √(2π), the constant in the logarithm of a normal density.
constexpr double log_root_two_pi = 0.9189385332046728;

inline void check_pair(const char* name, const Tensor& prediction, const Tensor& target) {
  require_float(name, prediction);
  require_same_dtype(name, prediction, target);
  require(prediction.shape() == target.shape(), name,
          "the prediction is {} but the target is {}; a loss never broadcasts, so reshape one",
          prediction.shape(), target.shape());
}

/// A loss is nearly always where the way back starts, and then its gradient is ready as it is.
inline Tensor scaled_by(const Tensor& g, const Tensor& slopes) {
  return g.item() == 1 ? slopes : chain(g, slopes);
}

/// How the losses of the elements become one number.
struct Averaging {
  /// `count` is what a mean divides by.
  Averaging(Reduction reduction, const Shape& losses, double count) : reduction(reduction), weight(count) {
    if (reduction == Reduction::batchmean) weight = losses.empty() ? 1 : losses[0];
  }
  double divisor() const { return reduction == Reduction::sum ? 1 : weight; }
  /// Tells `fit` what the total was divided by.
  Tensor declared(const Tensor& loss) const {
    return reduction == Reduction::sum ? summed(loss) : mean_over(weight, loss);
  }

  Reduction reduction;
  double weight;
};

inline Tensor reduce_losses(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  const Averaging averaging(reduction, losses.shape(), losses.size());
  return averaging.declared(sum(losses) / averaging.divisor());
}

}  // namespace xtape
