#include <chrono>
#include <cmath>
#include <limits>

#include <xtape/check.hpp>
#include <xtape/fit.hpp>
#include <xtape/moving_average.hpp>
#include <xtape/random.hpp>

#include "checkpoint.hpp"
#include "evaluator.hpp"
#include "peers.hpp"
#include "sampler.hpp"

namespace xtape {
namespace {

int64_t step_budget(const FitOptions& options, int64_t epoch) {
  if (options.steps > 0) return options.steps;
  require(options.epochs > 0 && options.epochs <= std::numeric_limits<int64_t>::max() / epoch, "fit",
          "expected a positive number of epochs whose steps can be counted, got {}", options.epochs);
  return options.epochs * epoch;
}

/// While it lives, the module holds its averaged weights, if there are any.
class Averaged {
 public:
  explicit Averaged(std::optional<MovingAverage>& average) : average_(average) { swap(); }
  ~Averaged() { swap(); }
  Averaged(const Averaged&) = delete;
  Averaged& operator=(const Averaged&) = delete;

 private:
  void swap() {
    if (average_) average_->swap();
  }
  std::optional<MovingAverage>& average_;
};

class Trainer {
 public:
  Trainer(Module& module, const Dataset& data, Optimizer& optimizer, const FitOptions& options, int64_t seed)
      : module_(module), data_(data), optimizer_(optimizer), options_(options), seed_(seed) {
    const int64_t epoch = steps_per_epoch(data.rows(), options.batch);
    status_.steps = step_budget(options, epoch);
    measure_every_ = options.measure_every > 0 ? options.measure_every : epoch;
    if (options.average > 0) average_.emplace(module, options.average);
    if (!options.checkpoint.empty() || peers_.count() > 1) loop_settings_ = describe_loop();
  }

  FitStatus run() {
    const bool resumed = !options_.checkpoint.empty() && std::filesystem::exists(options_.checkpoint);
    if (resumed) restore();
    if (peers_.count() > 1) agree_with_peers();
    module_.resume_training();
    optimizer_.zero_grad();
    try {
      if (!resumed) save();
      train();
    } catch (const Error& error) {
      optimizer_.zero_grad();
      if (error.code() != ErrorCode::numeric) throw;
      fail(ErrorCode::numeric, "fit",
           "training diverged after {} steps: {}. Try a learning rate below {:.3g}, and look for extreme "
           "values in the data",
           status_.step, error.message(), optimizer_.lr());
    }
    if (!best_weights_.empty()) weights_.restore(best_weights_);
    module_.eval();
    return status_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  void train() {
    Sampler sampler(data_, options_.batch, seed_);
    if (measure_if_due()) save();  // a stop cut this validation short
    while (!status_.finished && !stopping_) {
      step(sampler);
      measure_if_due();
      if (options_.on_step) options_.on_step(status_);
      const std::chrono::duration<double> unsaved = Clock::now() - saved_at_;
      if (status_.finished || stopping_ || unsaved.count() >= options_.checkpoint_seconds) save();
    }
  }

  void step(Sampler& sampler) {
    if (options_.schedule) optimizer_.set_lr(options_.schedule(status_.step));
    const PooledLoss loss =
        evaluator_.differentiate(sampler.begin_step(status_.step, peers_.rank(), peers_.count()));
    stopping_ = peers_.add_gradients(parameters_, options_.should_stop && options_.should_stop());
    if (!std::isfinite(loss.value())) diagnose(sampler);
    if (!std::isfinite(optimizer_.clipped_step(options_.clip > 0 ? options_.clip : HUGE_VAL)))
      diagnose(sampler);
    if (average_) average_->update();
    ++status_.step;
    status_.loss = loss.value();
    train_loss_.add(loss);
  }

  // The weights have not moved yet, so the step can be replayed. Every rank replays every slice.
  [[noreturn]] void diagnose(Sampler& sampler) {
    for (int rank = 0; rank < peers_.count(); ++rank)
      evaluator_.find_overflow(sampler.begin_step(status_.step, rank, peers_.count()));
    throw Error(ErrorCode::numeric, "the loss or its gradient overflowed");
  }

  // Returns whether it measured.
  bool measure_if_due() {
    const bool due = status_.step % measure_every_ == 0 || status_.step == status_.steps;
    if (!due || status_.step == (status_.history.empty() ? 0 : status_.history.back().step)) return false;
    for (const auto& entry : weights_.entries())
      if (!entry.is_parameter) peers_.copy_from_first(*entry.tensor);
    const bool measured = measure();
    if (measured && options_.on_measure) options_.on_measure(status_);
    return measured;
  }

  bool measure() {
    const Averaged averaged(average_);
    Measurement now{status_.step, optimizer_.lr(), train_loss_.value()};
    if (options_.valid.rows() > 0) {
      // The same noise each time, so that an objective that draws some is compared fairly from step to step.
      set_generator_state({static_cast<uint64_t>(seed_) - 1 - peers_.rank(), 0});
      now.valid_loss = evaluator_.validate(stopping_);
      stopping_ = stopping_ || !now.valid_loss;
      if (!now.valid_loss) return false;
    }
    train_loss_ = {};
    remember(now);
    if ((now.valid_loss || average_) && status_.best == now) best_weights_ = weights_.snapshot();
    return true;
  }

  void remember(const Measurement& now) {
    status_.history.push_back(now);
    if (!status_.best || !now.valid_loss || now.valid_loss < status_.best->valid_loss) {
      status_.best = now;
      waited_ = 0;
    } else if (now.step > options_.warmup) {
      ++waited_;
    }
    status_.finished = now.step >= status_.steps || (options_.patience > 0 && waited_ >= options_.patience);
  }

  void save() {
    saved_at_ = Clock::now();
    if (options_.checkpoint.empty() || peers_.rank() != 0) return;
    const Checkpoint checkpoint{options_.settings,
                                loop_settings_,
                                seed_,
                                status_.step,
                                train_loss_,
                                status_.history,
                                weights_.snapshot(),
                                best_weights_,
                                optimizer_.state(),
                                average_ ? average_->state() : State()};
    if (const std::string name = checkpoint.find_unsound(weights_); !name.empty())
      throw Error(ErrorCode::numeric, "there is a NaN or an infinity in " + name);
    if (options_.on_checkpoint)
      options_.on_checkpoint(status_,
                             Weights::of_module(best_weights_.empty() ? checkpoint.weights : best_weights_));
    checkpoint.write(options_.checkpoint);
  }

  void restore() {
    if (!options_.resume)
      fail(ErrorCode::io, options_.checkpoint.string(),
           "a checkpoint is already there: set .resume = true to go on from it, or remove it");
    Checkpoint checkpoint = Checkpoint::read(options_.checkpoint);
    checkpoint.require_settings(options_.checkpoint, options_.settings, loop_settings_);
    if (const std::string name = checkpoint.find_unsound(weights_); !name.empty())
      fail(ErrorCode::data, options_.checkpoint.string(),
           "the checkpoint is damaged: there is a NaN or an infinity in {}", name);
    // The settings vouch for the module's shapes, so only the optimizer can refuse: it goes first.
    optimizer_.load_state(checkpoint.optimizer);
    weights_.restore(checkpoint.weights);
    if (average_) average_->load_state(checkpoint.average);
    best_weights_ = std::move(checkpoint.best_weights);
    seed_ = checkpoint.seed;
    train_loss_ = checkpoint.train_loss;
    status_.step = checkpoint.step;
    for (const Measurement& measurement : checkpoint.history) remember(measurement);
    status_.finished = status_.finished || status_.step > status_.steps;
  }

  void agree_with_peers() {
    peers_.require_same(options_.settings);
    peers_.require_same(loop_settings_);
    const double lr = options_.schedule ? options_.schedule(0) : optimizer_.lr();
    peers_.require_same({{"the step budget", std::to_string(status_.steps)},
                         {"the checkpoint's step", std::to_string(status_.step)},
                         {"the learning rate", fmt::format("{}", lr)}});
    const Tensor seed({seed_}, {1});
    peers_.copy_from_first(seed);
    seed_ = *seed.data<int64_t>();
    for (const auto& entry : weights_.entries()) peers_.copy_from_first(*entry.tensor);
  }

  // The budget is left out, so that a finished run can be given more epochs.
  Settings describe_loop() const {
    const auto describe = [](const Dataset& d) {
      return fmt::format("{} rows, checksum {:08x}", d.rows(), d.checksum());
    };
    Settings described{
        {"the training data", describe(data_)},          {"the validation data", describe(options_.valid)},
        {"batch", std::to_string(options_.batch)},       {"measure_every", std::to_string(measure_every_)},
        {"patience", std::to_string(options_.patience)}, {"warmup", std::to_string(options_.warmup)},
        {"clip", fmt::format("{}", options_.clip)}};
    if (average_) described["average"] = fmt::format("{}", options_.average);
    for (const auto& entry : Members::of(module_).tensors)
      described["the tensor " + entry.name] =
          fmt::format("{} {}", entry.tensor->dtype(), entry.tensor->shape());
    return described;
  }

  Module& module_;
  const Dataset& data_;
  Optimizer& optimizer_;
  const FitOptions& options_;
  const std::vector<Tensor> parameters_ = optimizer_.parameters();
  Peers peers_{options_.ranks};
  const Evaluator evaluator_{module_, options_, peers_};
  Weights weights_{module_, optimizer_};
  std::optional<MovingAverage> average_;
  int64_t seed_, measure_every_ = 0;
  Settings loop_settings_;

  FitStatus status_;
  bool stopping_ = false;  // whether any rank was told to
  PooledLoss train_loss_;
  State best_weights_;
  int64_t waited_ = 0;  // measurements since the best one
  Clock::time_point saved_at_ = Clock::now();
};

}  // namespace

FitStatus fit(Module& module, const Dataset& data, Optimizer& optimizer, const FitOptions& options) {
  try {
    require(options.loss || options.objective, "fit", "expected a loss or an objective");
    require(options.steps >= 0 && options.measure_every >= 0 && options.patience >= 0 &&
                options.warmup >= 0 && options.clip >= 0 && options.average >= 0,
            "fit", "steps, measure_every, patience, warmup, clip and average cannot be negative");
    require(options.patience == 0 || options.valid.rows() > 0, "fit", "patience needs validation data");
    require(!options.resume || !options.checkpoint.empty(), "fit", "resume needs the path of a checkpoint");
    const int64_t seed = *randint(0, int64_t{1} << 53, {1}).data<int64_t>();
    const KeepGenerator callers;  // each step seeds the generator afresh
    return Trainer(module, data, optimizer, options, seed).run();
  } catch (const std::exception& error) {
    if (Peers(options.ranks).count() > 1) options.ranks->abort(error.what(), 1);
    throw;
  }
}

}  // namespace xtape
