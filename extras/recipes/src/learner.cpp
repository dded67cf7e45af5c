#include <xtape/detail/learner.hpp>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>

#include "recipe.hpp"
#include "rows.hpp"

namespace xtape::recipes {
namespace {

/// Enough for a linear model, two shares or an interval.
constexpr int64_t sample_rows = 20'000;

/// So that a large sample takes no more memory than any prediction does.
Predict in_batches(const Predict& predict, int64_t size) {
  return [=](const Batch& whole) {
    std::vector<Tensor> outputs;
    for_each_batch(examples_in(whole), size, [&](const Batch& part) { outputs.push_back(predict(part)); });
    return concat(outputs);
  };
}

Criterion criterion_for(const RunOptions& options, const Prepared& data) {
  Criterion criterion{find_loss(options.loss)};
  if (options.balance && !data.encoding.classifies())
    throw UsageError("--balance is for a target of classes");
  if ((options.balance || !data.encoding.weight.empty()) && !criterion.named.each)
    throw UsageError("--weight and --balance need a built-in --loss");
  if (options.balance)
    criterion.class_weights =
        balancing_weights(data.train, std::ssize(data.encoding.classes), dtype_named(options.dtype));
  return criterion;
}

}  // namespace

Learner::Learner(RunOptions given, const std::string& inherit)
    : options(std::move(given)),
      problem(load_problem(options, inherit)),
      criterion(criterion_for(options, problem.data)),
      network(build_network()),
      members_(options.folds > 1 ? &network.child<Ensemble>(problem.plan.layers()[0].name) : nullptr) {}

Network Learner::build_network() {
  if (precision_named(options.precision) == Precision::bfloat16 && problem.plan.dtype() != DType::float32)
    throw UsageError("--precision bf16 is for a float32 network");
  complete_recipe(options, problem);
  thin_validation(problem, options);
  require_memory(options, problem.plan);
  if (options.patience > 0 && problem.choosing.rows() == 0)
    throw UsageError("--patience needs validation data");
  problem.data.encoding.errors.clear();  // an inherited record is of other weights
  return fresh_network(problem, options.seed);
}

void Learner::begin() {
  if (!blends()) return;
  if (options.init.empty())
    linear_ = paths_.fit(sample_of(problem.data.train, sample_rows), problem.data.encoding, criterion);
  paths_.set_aside();
}

Objective Learner::objective() const {
  // A classifier goes on getting better after it has become too sure of itself. The blend will mend that, so
  // validation forgives it, and softens the logits by about as much.
  constexpr double usual_excess = 1.7;
  const bool softens = blends() && problem.data.encoding.classifies();
  const BatchedLoss loss = [this, softens](const Tensor& outputs, const Batch& batch) {
    return criterion(softens && !network.training() ? outputs / usual_excess : outputs, batch);
  };
  if (options.folds > 1) return cross_validation_of_batches(*members_, loss);
  if (!softens && !options.balance && problem.data.encoding.weight.empty()) return {};
  return [this, loss](const Batch& batch) { return loss(predictor(network)(batch), batch); };
}

void Learner::blend() {
  if (!blends()) return;
  constexpr int64_t ample_outputs = 300'000;  // of many classes, fewer rows tell as much
  const int64_t rows = std::clamp<int64_t>(ample_outputs / problem.plan.output()[1], 100, sample_rows);
  paths_.blend(sample_of(problem.choosing, rows), unseen_by_network(), problem.data.encoding, criterion);
}

Predict Learner::unseen_by_network() const {
  if (options.folds == 1) return in_batches(predictor(network), problem.plan.inference_batch());
  return in_batches([this](const Batch& batch) { return out_of_fold(*members_, batch); },
                    problem.plan.inference_batch());
}

TestSet Learner::test_set() const {
  if (problem.data.valid.rows() > 0) return {"Validation", problem.data.valid, predictor(network)};
  return {options.folds > 1 ? "Out of fold" : "Training", problem.data.train, unseen_by_network()};
}

std::vector<Baseline> Learner::baselines(const Scorer& scorer) {
  std::vector<Baseline> all = scorer.guesses();
  if (scorer.encoding.kind != DataKind::table) return all;
  if (linear_.size() == 0) {
    linear_ = fit_linear(weighted(sample_of(problem.data.train, sample_rows), criterion),
                         scorer.encoding.output[1], usual_folds);
  }
  const Predict unseen = [this](const Batch& batch) { return out_of_fold(linear_, batch); };
  if (linear_.size() > 0)
    all.insert(all.begin(), {"A linear model", problem.data.valid.rows() > 0 ? predictor(linear_) : unseen});
  return all;
}

Batch Learner::with_validation(const Dataset& rows) const {
  const Dataset& valid = problem.data.valid;
  const double share = std::min(1.0, 1.0 * sample_rows / (rows.rows() + valid.rows()));
  std::vector<Batch> parts;
  for (const Dataset& part : {rows, valid})
    if (part.rows() > 0) parts.push_back(sample_of(part, std::llround(std::ceil(share * part.rows()))));
  return Batch::join(parts);
}

void Learner::finish() {
  Encoding& encoding = problem.data.encoding;
  if (options.refits && options.folds > 1 && options.init.empty() && blends()) {
    const Batch all = with_validation(problem.data.train);
    paths_.fit(all, encoding, criterion);
    paths_.blend(all, unseen_by_network(), encoding, criterion);
  }
  if (encoding.classifies() || !is_tested()) return;
  const bool chose_apart = options.folds > 1 || options.chooses_apart == 1;
  const Batch unseen = with_validation(chose_apart ? problem.choosing : Dataset());
  const Scored scored(unseen_by_network()(unseen), unseen);
  encoding.learn_errors(scored.output, scored.target);
}

}  // namespace xtape::recipes
