#pragma once

#include <xtape/named_losses.hpp>
#include <xtape/tape.hpp>

namespace xtape {

/// One batch's loss, taken apart as `plain + factor₁ · term₁ + factor₂ · term₂ ...`. A term is a mean that
/// told its weight to `mean_over`, and its factor is the loss's slope in it. What is left is a plain mean.
class BatchLoss {
 public:
  /// Of no examples.
  BatchLoss() = default;
  /// Calls `compute`, which `tape` records, unless `size`, the weight of a plain mean, is 0.
  template <class Compute>
  BatchLoss(Tape& tape, int64_t size, Compute compute) {
    if (size == 0) return;
    LossTerms told;
    loss_ = compute();
    take_apart(tape, size, told.terms);
  }

  /// Undefined if there were no examples.
  const Tensor& loss() const { return loss_; }
  const PooledLoss& pooled() const { return pooled_; }
  /// What this batch adds to the loss of a larger one. The gradients of all such shares add up to the
  /// whole's.
  Tensor share_of(const PooledLoss& whole) const;

 private:
  struct Term {
    Tensor mean;
    double factor;
  };

  void take_apart(Tape& tape, double size, const pool::Vector<LossTerms::Term>& told);

  Tensor loss_;
  pool::Vector<Term> terms_;
  PooledLoss pooled_;  // the plain part, and then one for each term
};

}  // namespace xtape
