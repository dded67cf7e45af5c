#pragma once

#include <xtape/dataset.hpp>

namespace xtape {

/// One rank's rows of a batch, which may be none.
struct Slice {
  Batch batch = {};
  int64_t rows = 0;
};

/// The batch of any step. Its rows and its random numbers depend only on the seed, the step and the rank, so
/// a step can be replayed, and a checkpoint needs no more than the seed to resume on any number of ranks.
class Sampler {
 public:
  Sampler(const Dataset& data, int64_t batch, uint64_t seed);

  /// Seeds this thread's generator for the step, and gathers one rank's slice.
  Slice begin_step(int64_t step, int rank, int ranks);

 private:
  Dataset::Rows rows_of(int64_t step);

  const Dataset& data_;
  int64_t batch_, steps_per_epoch_;
  uint64_t seed_;
  int64_t shuffled_epoch_ = -1;
  Tensor order_;
};

}  // namespace xtape
