// The commands `train` and `resume`: one run, from its options to its folder.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <xtape/check.hpp>
#include <xtape/detail/learner.hpp>
#include <xtape/detail/scoring.hpp>
#include <xtape/model.hpp>
#include <xtape/named_optimizers.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "precision.hpp"
#include "progress.hpp"
#include "run_folder.hpp"
#include "signals.hpp"

namespace xtape::cli {
namespace {

constexpr const char* options_key = "the options";

bool leads(const Ranks* ranks) { return !ranks || ranks->rank() == 0; }

class Run {
 public:
  /// Does all that may refuse the run, so that a refusal leaves no folder behind.
  Run(RunOptions options, Settings settings, const std::string& inherit, const SessionOptions& session,
      Ranks* ranks)
      : session_(session),
        ranks_(ranks),
        settings_(std::move(settings)),
        learner_(std::move(options), inherit),
        optimizer_(
            find_optimizer(options_.optimizer).make(learner_.network, options_.lr, options_.weight_decay)) {
    if (!settings_.contains(options_key)) settings_[options_key] = to_json_text(options_);
  }

  void start_from(const std::string& model) {
    learner_.network.load_state(Model::load(model).network().state());
  }

  void announce(const RunFiles& files) const {
    const Prepared& data = problem_.data;
    for (const std::string& line : data.notes) note(line);
    note(fmt::format("\n{}\n\n{}", options_.net, learner_.network.summary()));
    if (data.encoding.kind == DataKind::text && !problem_.plan.streams())
      note("Warning: this network is not causal, so it may read the characters that it should predict");
    for (const std::string& warning : find_giveaways(data.train, data.encoding)) note(warning);
    note(fmt::format("{}, into {}\n{}", describe_split(options_, problem_), files.folder.string(),
                     describe_recipe(options_, data.train.rows())));
    note_slow_precision(options_.precision);
  }

  /// Trains, or goes on training, and returns the exit status.
  int finish(const RunFiles& files) {
    learner_.begin();
    Signals::defer();
    const FitStatus status = optimise(files);
    if (status.finished) Signals::obey();  // all is saved, and `resume` can make the report
    if (leads(ranks_) && status.finished) conclude(files, status);
    if (status.finished) return 0;
    if (leads(ranks_))
      note(fmt::format("Stopped at step {}. To go on: xtape resume {}", grouped(status.step),
                       files.folder.string()));
    return Signals::exit_status();
  }

 private:
  FitStatus optimise(const RunFiles& files) {
    FitOptions fitting{.loss = learner_.criterion.named.loss,
                       .objective = learner_.objective(),
                       .steps = options_.steps,
                       .batch = options_.batch,
                       .valid = problem_.choosing,
                       .measure_every = options_.measure_every,
                       .patience = options_.patience,
                       .schedule = warmup_cosine(options_.lr, options_.warmup, options_.steps),
                       .warmup = options_.warmup,
                       .clip = options_.clip,
                       .average = options_.average,
                       .checkpoint = files.checkpoint,
                       .checkpoint_seconds = session_.checkpoint_seconds,
                       .resume = !files.checkpoint.empty(),
                       .settings = settings_,
                       .ranks = ranks_,
                       .should_stop = [] { return Signals::exit_status() != 0; }};
    Progress progress;
    Stopwatch since_logged;
    if (leads(ranks_)) {
      fitting.on_step = [&](const FitStatus& status) { progress.update(status); };
      fitting.on_measure = [&](const FitStatus& status) {
        // The log is rewritten whole, so the longer it is, the less often.
        if (since_logged.seconds() < 1 + 1e-4 * static_cast<double>(status.history.size())) return;
        write_metrics(files, status);
        since_logged = {};
      };
      fitting.on_checkpoint = [&](const FitStatus& status, const State& best) {
        // Random weights are never served. Those of --init are trained, and `resume` needs their encoding.
        if (status.step == 0 && options_.init.empty()) return;
        save_model(files, best);
        write_metrics(files, status);
      };
    }
    // The final scores are in float32, as those of `eval` will be.
    const UsePrecision precision(options_.precision);
    return fit(learner_.network, problem_.data.train, *optimizer_, fitting);
  }

  void save_model(const RunFiles& files, const State& weights) const {
    write_model(files.model, problem_.plan, weights, problem_.data.encoding,
                {{"loss", options_.loss}, {"folds", std::to_string(options_.folds)}});
  }

  // From the history, which a checkpoint holds: lines that were logged after it are dropped on resuming.
  void write_metrics(const RunFiles& files, const FitStatus& status) const {
    const auto epoch = static_cast<double>(steps_per_epoch(problem_.data.train.rows(), options_.batch));
    std::string lines;
    for (const Measurement& m : status.history) {
      lines += json_line({{"step", m.step},
                          {"epoch", static_cast<double>(m.step) / epoch},
                          {"lr", m.lr},
                          {"train_loss", m.train_loss},
                          {"valid_loss", m.valid_loss.value_or(NAN)}});
    }
    write_file(files.metrics, lines);
  }

  void conclude(const RunFiles& files, const FitStatus& status) {
    const bool is_written = exists(files.report);
    learner_.blend();
    const Scorer scorer(problem_.data.encoding, learner_.criterion.named, learner_.network);
    const auto [heading, examples, predict] = learner_.test_set();
    const Evaluation evaluation = scorer.evaluate(examples, predict);
    const Metrics& metrics = evaluation.metrics;
    const int64_t parameters = learner_.network.parameter_count();
    const std::string subtitle =
        fmt::format("{} ({} rows): {} · {} parameters · step {} of {}", heading, grouped(metrics.rows),
                    metrics.line(), grouped(parameters), grouped(status.best->step), grouped(status.step));
    if (!is_written) {
      const std::string report =
          draw_report({problem_name(options_), subtitle, status, evaluation.answers, problem_.data.encoding,
                       brief_importance(scorer, examples, predict)});
      learner_.finish();
      save_model(files, learner_.network.state());
      write_file(files.report, report);
    }

    if (status.step < status.steps) note("Stopped early: the validation loss no longer improves");
    if (session_.json) {
      return print(json_line({{"steps", status.step},
                              {"seconds", running_.seconds()},
                              {"parameters", parameters},
                              {"out", files.folder.string()},
                              {"valid", learner_.is_tested() ? metrics.json() : Json()}}));
    }
    print(scorer.compare(heading, metrics, examples, learner_.baselines(scorer)));
    print(fmt::format("Saved the weights of step {} in {}\n", grouped(status.best->step),
                      files.folder.string()));
  }

  const Stopwatch running_;
  const SessionOptions& session_;
  Ranks* ranks_;
  Settings settings_;
  Learner learner_;
  const RunOptions& options_ = learner_.options;
  const Problem& problem_ = learner_.problem;
  std::unique_ptr<Optimizer> optimizer_;
};

}  // namespace

int train(RunOptions options, const SessionOptions& session, Ranks* ranks) {
  make_paths_absolute(options);
  if (leads(ranks)) require_unused(session.folder);

  Run run(options, fingerprint_data(options), options.init, session, ranks);
  if (!options.init.empty()) run.start_from(options.init);
  if (!leads(ranks)) return run.finish({});

  const RunFiles files(session.folder.empty() ? create_numbered_folder(problem_name(options)).string()
                                              : session.folder);
  const bool existed = !create_directories(files.folder) && !session.folder.empty();
  const FolderLock lock(files.folder);
  require_unused(files.folder);  // another run may have come and gone while the data was read
  sweep_partial_files(files.folder);
  run.announce(files);
  try {
    return run.finish(files);
  } catch (...) {
    if (!exists(files.checkpoint))
      discard_run(files, !existed);  // so that the same command can be tried again
    throw;
  }
}

int resume(const SessionOptions& session, Ranks* ranks) {
  const RunFiles files(session.folder);
  std::optional<FolderLock> lock;
  if (leads(ranks)) lock.emplace(files.folder);
  if (!exists(files.checkpoint))
    fail(ErrorCode::io, session.folder,
         "there is no checkpoint here, so nothing to resume: start with `xtape train`");
  Settings settings = read_checkpoint_settings(files.checkpoint);
  Run run = [&] {
    try {
      RunOptions options = run_options_from(settings[options_key]);
      find_data(options, settings, files.folder);
      // The run's model has the encoding that it began with, whatever today's rules would fit.
      const bool has_model = exists(files.model) || !options.init.empty();
      return Run(options, settings, has_model ? files.model.string() : "", session, ranks);
    } catch (const Error&) {
      // `fit` has yet to verify the checkpoint, and damage to its settings may be the real cause.
      verify_seal(files.checkpoint, read_safetensors(files.checkpoint));
      throw;
    }
  }();
  if (leads(ranks)) {
    note(exists(files.report) ? "This run has finished, and is left as it is" : "Resuming " + session.folder);
    sweep_partial_files(files.folder);
  }
  return run.finish(files);
}

}  // namespace xtape::cli
