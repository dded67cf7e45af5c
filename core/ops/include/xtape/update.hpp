#pragma once

#include <xtape/tensor.hpp>

// The optimizers' arithmetic, in place and in one pass over memory, following PyTorch.
// Values that decay below the smallest normal number become zero, since denormals are slow.
// Each multiplies the gradient by its `gradient_scale` as it reads it.
namespace xtape {

struct SgdStep {
  double lr = 0;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
  double gradient_scale = 1;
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
  double gradient_scale = 1;
};

/// Both moments start as zeros.
void adam_update(const Tensor& parameter, const Tensor& gradient, const Tensor& first_moment,
                 const Tensor& second_moment, const AdamStep& step);

struct MuonStep {
  double lr = 0;  // after any adjustment for the matrix's shape
  double momentum = 0.95;
  /// What the weights lose of themselves in this step.
  double decay = 0;
  bool nesterov = true;
  /// Of the Newton-Schulz iteration, x = a · x + (b · G + c · G²) · x with G = x · xᵀ.
  double a = 3.4445, b = -4.775, c = 2.0315;
  int64_t iterations = 5;
  double eps = 1e-7;
  double gradient_scale = 1;
};

/// For a matrix. `average` starts as zeros.
void muon_update(const Tensor& parameter, const Tensor& gradient, const Tensor& average,
                 const MuonStep& step);

}  // namespace xtape
