#pragma once

#include <xtape/fit.hpp>

#include "peers.hpp"

namespace xtape {

/// All that a run needs to go on. The shuffle, the generator and the schedule follow from `seed` and `step`;
/// the best loss and the patience left follow from `history`.
struct Checkpoint {
  Settings settings = {};       // the user's
  Settings loop_settings = {};  // fit's own
  int64_t seed = 0;
  int64_t step = 0;
  RunningMean train_loss = {};  // since the latest measurement
  std::vector<Measurement> history = {};
  State weights = {}, best_weights = {}, optimizer = {};

  static Checkpoint read(const std::filesystem::path& path);
  /// The tensors of the file, by name.
  State tensors() const;
  void write(const std::filesystem::path& path) const;
};

}  // namespace xtape
