#pragma once

#include <xtape/tensor.hpp>

// The optimizers' arithmetic, in place and in one pass over memory, following PyTorch.
// Values that decay below the smallest normal number become zero, since denormals are slow.
namespace xtape {

struct SgdStep {
  double lr = 0;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

/// `velocity` starts as zeros; without momentum it may be undefined.
void sgd_update(const Tensor& parameter, const Tensor& gradient, const Tensor& velocity, const SgdStep& step);

struct AdamStep {
  double lr = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
  /// Decay the weights themselves, as AdamW does, rather than through the gradient.
  bool decoupled = false;
  /// This parameter's updates so far, this one included.
  int64_t count = 1;
};

/// Both moments start as zeros.
void adam_update(const Tensor& parameter, const Tensor& gradient, const Tensor& first_moment,
                 const Tensor& second_moment, const AdamStep& step);

}  // namespace xtape
