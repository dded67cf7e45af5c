// From a run's options to its data, its network and its training.
#pragma once

#include <xtape/detail/run_options.hpp>
#include <xtape/detail/scoring.hpp>
#include <xtape/encoding.hpp>
#include <xtape/fit.hpp>
#include <xtape/folds.hpp>
#include <xtape/network.hpp>
#include <xtape/plan.hpp>
#include <xtape/tabular.hpp>

namespace xtape::recipes {

struct Problem {
  Prepared data;
  NetworkPlan plan;
  /// The rows that choose the best step. With folds they are the training rows, out of fold.
  Dataset choosing;
};

/// Reads the data, and sets the network, the dtype, the loss and the split in `options` where they are unset.
/// `inherit` is a model whose encoding is kept, or empty.
Problem load_problem(RunOptions& options, const std::string& inherit);

std::string describe_split(const RunOptions& options, const Problem& problem);
std::string describe_recipe(const RunOptions& options, int64_t rows);

/// The task's name, or the data file's without its extensions.
std::string problem_name(const RunOptions& options);

// The two steps around the training of a network like the default for tables: before it the linear path is
// fitted, and after it the two are blended.

class LinearPaths {
 public:
  /// Finds them, for a table or a series, if each member is one `linear_path`, perhaps inside a `relative`.
  /// Without `members` the network is its own member.
  LinearPaths(Network& network, Ensemble* members, const Encoding& encoding);
  bool empty() const { return paths_.empty(); }

  /// Fits each path to a sample of the training rows, and returns the linear models.
  Ensemble fit(const Batch& sample, const Encoding& encoding, const Criterion& criterion) const;
  /// Leaves the layers alone to be trained.
  void set_aside() const;
  /// Sets the shares that do best on rows which `predict` never trained on. For classes that calibrates too.
  void blend(const Batch& unseen, const Predict& predict, const Encoding& encoding,
             const Criterion& criterion) const;

 private:
  void set_shares(double layers, double linear) const;

  std::vector<LinearPath*> paths_;
  const Relative* relative_ = nullptr;  // the first member's
};

/// The batch with the criterion's weights as its own.
Batch weighted(Batch batch, const Criterion& criterion);

// A run's network with its data: how it is trained, and on which rows it is judged.

/// Rows to score, and who answers for them.
struct TestSet {
  std::string heading;
  Dataset examples;
  Predict predict;
};

/// In order: `begin`, `fit` with the `objective`, `blend`, the `test_set`, and `finish`. All but `fit` follow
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

  /// Whether the test set's rows are new to whoever answers them.
  bool is_tested() const { return problem.data.valid.rows() > 0 || options.folds > 1; }
  TestSet test_set() const;
  std::vector<Baseline> baselines(const Scorer& scorer);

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

}  // namespace xtape::recipes
