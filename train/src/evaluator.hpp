#pragma once

#include <optional>

#include <xtape/fit.hpp>

#include "batch_loss.hpp"
#include "peers.hpp"
#include "sampler.hpp"

namespace xtape {

/// A run's loss or objective on batches, and the reason when that is not finite.
class Evaluator {
 public:
  Evaluator(const Module& module, const FitOptions& options, Peers& peers)
      : module_(module), options_(options), peers_(peers) {}

  /// Adds this rank's share of the global batch's gradient to the parameters', and returns that batch's loss.
  PooledLoss differentiate(const Slice& slice) const;
  /// In eval mode, with the batches divided among the ranks. Nothing if the run was told to stop meanwhile.
  std::optional<double> validate(bool stopping) const;
  /// Runs a slice again, an operation at a time, and fails with the first cause of a NaN or an infinity.
  void find_overflow(const Slice& slice) const;

 private:
  BatchLoss loss_of(Tape& tape, const Slice& slice) const;
  Scored scored(const Batch& batch) const;
  PooledLoss valid_loss_of(const Slice& slice) const;

  const Module& module_;
  const FitOptions& options_;
  Peers& peers_;
};

}  // namespace xtape
