// A run's network with its data: how it is trained, and on which rows it is judged.
#pragma once

#include <xtape/folds.hpp>

#include "linear_paths.hpp"
#include "problem.hpp"

namespace xtape::cli {

/// Rows to score, and who answers for them.
struct Exam {
  std::string heading;
  Dataset examples;
  Predict predict;
};

/// In order: `begin`, `fit` with the `objective`, `blend`, the `exam`, and `finish`. All but `fit` follow
/// from the weights and the data alone, so a resumed run does them again.
class Learner {
 public:
  /// `inherit` is as for `load_problem`.
  Learner(RunOptions given, const std::string& inherit);

  /// Fits any linear path, and sets it aside.
  void begin();
  /// Empty where `fit`'s plain loss does as well.
  Objective objective() const;
  /// Joins any linear path with the trained layers.
  void blend();

  /// Whether the exam's rows are new to whoever answers them.
  bool is_tested() const { return problem.data.valid.rows() > 0 || options.folds > 1; }
  Exam exam() const;
  std::vector<Baseline> baselines(const Judge& judge);

  /// Uses the rows that were held out: a series' linear path takes them in, and their errors size intervals.
  void finish();

  RunOptions options;
  Problem problem;
  Criterion criterion;
  Network network;

 private:
  Network build_network();
  bool blends() const { return !paths_.empty() && problem.choosing.rows() > 0; }
  /// With folds, each row is answered by the member that never saw it.
  Predict unseen_by_network() const;
  /// A sample of these rows and of the validation rows.
  Batch with_validation(const Dataset& rows) const;

  Ensemble* members_;  // with folds
  LinearPaths paths_{network, members_, problem.data.encoding};
  Ensemble linear_;  // for a table, the baseline
};

}  // namespace xtape::cli
