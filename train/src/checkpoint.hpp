#pragma once

#include <xtape/fit.hpp>
#include <xtape/optimizer.hpp>

namespace xtape {

/// All that training changes: a module's tensors, and any parameter that only the optimizer holds, such as a
/// learnt temperature.
class Weights {
 public:
  Weights(Module& module, const Optimizer& optimizer);

  std::vector<Members::TensorEntry> entries();
  State snapshot() const;
  void restore(const State& snapshot);
  static State of_module(State snapshot);
  /// The name of the first tensor in a snapshot that has diverged or is damaged, or "".
  std::string find_unsound(const State& snapshot);

 private:
  Module& module_;
  State loose_;
};

/// All that a run needs to go on. The shuffle, the generator and the schedule follow from `seed` and `step`;
/// the best loss and the patience left follow from `history`.
struct Checkpoint {
  Settings settings = {};       // the user's
  Settings loop_settings = {};  // fit's own
  int64_t seed = 0;
  int64_t step = 0;
  PooledLoss train_loss = {};  // since the latest measurement
  std::vector<Measurement> history = {};
  State weights = {}, best_weights = {}, optimizer = {}, average = {};

  static Checkpoint read(const std::filesystem::path& path);
  /// Fails unless the run that wrote it had these settings.
  void require_settings(const std::filesystem::path& path, const Settings& users,
                        const Settings& loops) const;
  /// The name of the first tensor that holds a NaN or an infinity, or "".
  std::string find_unsound(Weights& trained) const;
  void write(const std::filesystem::path& path) const;
};

}  // namespace xtape
