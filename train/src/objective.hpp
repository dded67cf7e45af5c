#pragma once

#include <xtape/fit.hpp>
#include <xtape/tape.hpp>

#include "peers.hpp"

namespace xtape {

/// A module's loss on batches, and the reason when that is not finite.
class Objective {
 public:
  Objective(Module& module, const Loss& loss) : module_(module), loss_(loss) {}

  /// Adds the gradient of the batch's loss to the parameters'.
  RunningMean differentiate(const Batch& batch, TapeOptions options = {}) const;
  /// In eval mode, over this rank's share of the batches.
  RunningMean validate(const Dataset& data, int64_t batch, const Peers& peers) const;
  /// Runs a batch again, an operation at a time, and fails with the first cause of a NaN or an infinity.
  void require_finite(const Batch& batch) const;

 private:
  std::pair<Tensor, double> loss_and_count(const Batch& batch) const;

  Module& module_;
  const Loss& loss_;
};

/// Fails with the name of the first tensor that holds a NaN or an infinity.
void require_finite(const State& tensors);

}  // namespace xtape
