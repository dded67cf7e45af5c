// Predictions beside the truth, and the scores that they earn.
#pragma once

#include <xtape/encoding.hpp>
#include <xtape/network.hpp>

#include "console.hpp"
#include "criterion.hpp"

namespace xtape::cli {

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
struct Judge {
  Judge(const Encoding& encoding, const NamedLoss& loss, const Network& network)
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

// metrics.cpp
Metrics metrics_of(const Answers& answers, const Encoding& encoding);
/// The shares of the first class and of the second that score above each threshold in turn, from {0, 0}.
std::vector<std::pair<double, double>> roc_curve(const Answers& answers);

}  // namespace xtape::cli
