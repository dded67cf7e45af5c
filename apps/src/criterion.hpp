// A run's loss, with the weights of its rows and classes.
#pragma once

#include <xtape/losses.hpp>

namespace xtape::cli {

struct Criterion {
  NamedLoss named;
  Tensor class_weights = {};  // with --balance

  /// For each row of the batch; undefined if all count alike.
  Tensor weights_of(const Batch& batch) const;
  Tensor operator()(const Tensor& outputs, const Batch& batch) const;
};

/// Weights under which each class that these examples have counts as much as any other.
Tensor balancing_weights(const Dataset& examples, int64_t classes, DType dtype);

}  // namespace xtape::cli
