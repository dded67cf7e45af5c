// Scoring a network on examples.
#pragma once

#include <map>

#include <xtape/examples.hpp>
#include <xtape/fit.hpp>
#include <xtape/network.hpp>

#include "console.hpp"

namespace xtape::cli {

/// A metric that is undefined is NaN.
struct Metrics {
  int64_t rows = 0;
  double loss = 0;
  /// Accuracy; or RMSE, MAE and R², in the targets' own units.
  std::vector<std::pair<std::string, double>> scores = {};

  Json json() const;
  /// "loss 0.19  rmse 49,817  mae 33,106  r2 0.81"
  std::string line() const;
};

struct Evaluation {
  Metrics metrics = {};
  /// For a regression: pairs of {true, predicted} for the first target, evenly thinned out.
  std::vector<std::pair<double, double>> pairs = {};
  /// For a classifier: counts by {true, predicted} class.
  std::map<std::pair<int64_t, int64_t>, int64_t> confusion = {};
};

/// Scores models of one plan and encoding.
struct Judge {
  const Encoding& encoding;
  const Loss& loss;
  const Network& network;  // in eval mode

  Evaluation evaluate(const Dataset& examples) const;
  /// The metrics under a heading, and beneath them what a mere guess would score.
  std::string compare_with_guess(const std::string& heading, const Metrics& metrics,
                                 const Dataset& examples) const;
};

}  // namespace xtape::cli
