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

/// Returns `loss`, and tells `fit` that it is a total divided by `weight`, so that batches add up to the
/// loss of the whole set. Every built-in loss does this, and a plain mean over the rows need not.
Tensor mean_over(double weight, Tensor loss);
/// The same for a total that was divided by nothing.
inline Tensor summed(Tensor loss) { return mean_over(0, std::move(loss)); }

/// While one lives, it collects what `mean_over` is told on this thread.
class LossTerms {
 public:
  struct Term {
    Tensor loss;
    double weight;
  };

  LossTerms();
  ~LossTerms();
  LossTerms(const LossTerms&) = delete;
  LossTerms& operator=(const LossTerms&) = delete;

  pool::Vector<Term> terms;

 private:
  LossTerms* outer_;
};

}  // namespace xtape
