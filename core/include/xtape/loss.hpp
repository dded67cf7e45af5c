#pragma once

#include <xtape/tensor.hpp>

// Each loss is a mean, and never broadcasts. Those with options are function objects, so that they too
// can be passed wherever a function of two tensors is expected.
namespace xtape {

Tensor mse_loss(const Tensor& prediction, const Tensor& target);
Tensor l1_loss(const Tensor& prediction, const Tensor& target);
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target);

struct HuberLoss {
  Tensor operator()(const Tensor& prediction, const Tensor& target, double delta = 1) const;
};
inline constexpr HuberLoss huber_loss;

struct CrossEntropyOptions {
  /// One weight for each class.
  Tensor weight = {};
  int64_t ignore_index = -100;
  double label_smoothing = 0;
};

struct CrossEntropy {
  /// Logits [..., C] and int64 targets [...]. With every target ignored the loss is 0.
  Tensor operator()(const Tensor& logits, const Tensor& target,
                    const CrossEntropyOptions& options = {}) const;
};
inline constexpr CrossEntropy cross_entropy;

}  // namespace xtape
