// The training loop. docs/training.md describes it.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <xtape/dataset.hpp>
#include <xtape/named_losses.hpp>
#include <xtape/optimizer.hpp>
#include <xtape/ranks.hpp>
#include <xtape/schedules.hpp>
#include <xtape/tape.hpp>

namespace xtape {

/// A mean over the batch, from whatever it holds: the general form of a loss.
using Objective = std::function<Tensor(const Batch& batch)>;
using Settings = std::map<std::string, std::string>;

/// The losses at one point of a run.
struct Measurement {
  int64_t step = 0;
  double lr = 0;
  double train_loss = 0;  // the mean over the steps since the previous measurement
  std::optional<double> valid_loss = {};
  bool operator==(const Measurement&) const = default;
};

/// How far a run has come: what callbacks see, and what `fit` returns.
struct FitStatus {
  int64_t step = 0;   // steps taken
  int64_t steps = 0;  // the budget
  double loss = 0;    // of the latest batch
  std::vector<Measurement> history = {};
  /// The first with the least validation loss; without validation, the latest.
  std::optional<Measurement> best = {};
  /// Whether the budget or the patience is used up. A run that was only stopped can be resumed.
  bool finished = false;
};

struct FitOptions {
  Loss loss = mse_loss;       // of module(batch.x) against batch.y
  Objective objective = {};   // if given, in place of `loss`
  bool higher_order = false;  // for an objective that takes derivatives, from Tape::current()
  int64_t epochs = 10;
  int64_t steps = 0;  // if positive, the budget in place of `epochs`
  int64_t batch = 32;

  Dataset valid = {};
  int64_t measure_every = 0;  // steps; by default, once an epoch
  int64_t patience = 0;       // stop after this many measurements without a new best; 0 never does

  Schedule schedule = {};  // by default the optimizer's rate is left alone
  int64_t warmup = 0;      // steps that do not count against `patience`
  double clip = 0;         // if positive, the largest gradient norm
  /// If positive, the decay of a MovingAverage of the weights, which is then what is validated and kept.
  double average = 0;

  /// Written at step 0, every `checkpoint_seconds`, on a stop and at the end.
  std::filesystem::path checkpoint = {};
  double checkpoint_seconds = 30;
  bool resume = false;     // go on from `checkpoint` if it exists; otherwise an existing one is an error
  Settings settings = {};  // your own, kept in the checkpoint: a resumed run, and every rank, must match them

  /// Train on several processes, each taking a slice of every batch. Callbacks run on all of them.
  Ranks* ranks = nullptr;

  std::function<void(const FitStatus&)> on_step = {};
  std::function<void(const FitStatus&)> on_measure = {};
  /// On the rank that writes, just before each checkpoint, with the best weights so far.
  std::function<void(const FitStatus&, const State& best)> on_checkpoint = {};
  /// Asked once a step, and now and then in a long validation. True saves the run and ends it.
  std::function<bool()> should_stop = {};
};

/// Trains on shuffled batches, and leaves the module in eval mode with its best weights. A loss or a gradient
/// that stops being finite is E_NUMERIC, with the step, the operation and the layer.
FitStatus fit(Module& module, const Dataset& data, Optimizer& optimizer, const FitOptions& options = {});

/// The last batch of an epoch may be short, but a single row left over joins the batch before it.
int64_t steps_per_epoch(int64_t rows, int64_t batch);

/// The `settings` of the run that wrote a checkpoint.
Settings read_checkpoint_settings(const std::filesystem::path& checkpoint);

}  // namespace xtape
