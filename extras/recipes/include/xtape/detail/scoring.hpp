// Scoring a network on some rows, and showing the result.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <xtape/detail/numerals.hpp>
#include <xtape/encoding.hpp>
#include <xtape/fit.hpp>
#include <xtape/named_losses.hpp>
#include <xtape/network.hpp>

namespace xtape::recipes {

using detail::grouped;

/// Four significant digits, and no exponent for everyday magnitudes.
std::string rounded(double value);

/// A user's text on one line, with nothing that a terminal would obey.
std::string printable(std::string text);

using Json = nlohmann::ordered_json;

/// At most this many of the examples, evenly spaced.
Dataset thinned(const Dataset& examples, int64_t rows);

/// A run's loss, with the weights of its rows and classes.
struct Criterion {
  NamedLoss named;
  Tensor class_weights = {};  // with --balance

  /// For each row of the batch; undefined if all count alike.
  Tensor weights_of(const Batch& batch) const;
  Tensor operator()(const Tensor& outputs, const Batch& batch) const;
};

/// By name or, if that is empty, the usual one for these targets.
std::string loss_name(const std::string& name, const Encoding& encoding);

/// Weights under which each class that these examples have counts as much as any other.
Tensor balancing_weights(const Dataset& examples, int64_t classes, DType dtype);

// Predictions beside the truth, and the scores that they earn.

/// A network's outputs for a batch, or a baseline's.
using Predict = std::function<Tensor(const Batch&)>;
/// By a network in eval mode, which must outlive the result.
inline Predict predictor(const Module& network) {
  return [&network](const Batch& batch) { return network(batch.x, {.lengths = batch.lengths}); };
}

/// A metric that is undefined is NaN.
struct Metrics {
  int64_t rows = 0;
  double loss = 0;
  /// Accuracy, after the AUC of two classes; or RMSE, MAE and R², in the targets' own units.
  std::vector<std::pair<std::string, double>> scores = {};
  double error = 0;                                          // the standard error of the last of them
  std::vector<std::pair<std::string, double>> recalls = {};  // of each class that there are rows of

  Json json() const;
  /// "loss 0.19  rmse 49,817  mae 33,106  r2 0.81 ± 0.01"
  std::string line() const;
};

/// An answer is for one example or, where a sequence has a target at each position, for one position.
struct Answers {
  int64_t width = 1;                     // the targets of a regression
  std::vector<double> truth, predicted;  // `width` for each answer: numbers, or a class
  std::vector<double> chance;            // with two classes, the probability of the second
  std::vector<double> weight;
  std::vector<int64_t> group;  // the errors within one are not independent
  std::vector<double> time;    // of the answers for the first series

  int64_t size() const { return std::ssize(weight); }
  /// With two classes: the places of the answers that have both a true class and a probability.
  std::vector<int64_t> with_a_chance() const;
};

struct Evaluation {
  Answers answers;
  Metrics metrics;
};

struct Baseline {
  std::string name;
  Predict predict;
};

/// Scores predictions for data of one encoding.
struct Scorer {
  Scorer(const Encoding& encoding, const NamedLoss& loss, const Network& network)
      : encoding(encoding),
        criterion{loss},
        batch(network.plan().inference_batch()),
        dtype(network.dtype()) {}

  Evaluation evaluate(const Dataset& examples, const Predict& predict) const;
  /// The mean or the commonest class; for a series, the last value and the last season.
  std::vector<Baseline> guesses() const;
  /// The metrics under a heading, and beneath them the baselines' on the same examples.
  std::string compare(const std::string& heading, const Metrics& metrics, const Dataset& examples,
                      const std::vector<Baseline>& baselines) const;

  const Encoding& encoding;
  Criterion criterion;
  int64_t batch;
  DType dtype;
};

Metrics metrics_of(const Answers& answers, const Encoding& encoding);
/// The shares of the first class and of the second that score above each threshold in turn, from {0, 0}.
std::vector<std::pair<double, double>> roc_curve(const Answers& answers);

// What each column of a table does for the predictions.

/// Columns, each with how much the loss rises when it is shuffled. The most important is first.
using Importance = std::vector<std::pair<std::string, double>>;
Importance importance_of_columns(const Scorer& scorer, const Dataset& examples, const Predict& predict);
/// The same on as many rows as take a moment. Nothing for other data, or for very many columns.
Importance brief_importance(const Scorer& scorer, const Dataset& examples, const Predict& predict);

/// A warning for each column from which alone the target follows.
Notes find_giveaways(const Dataset& examples, const Encoding& encoding);

struct Report {
  std::string title, subtitle;
  const FitStatus& status;
  const Answers& answers;
  const Encoding& encoding;
  Importance importance;
};

/// A page of SVG, with the panels that suit the data.
std::string draw_report(const Report& report);

}  // namespace xtape::recipes
