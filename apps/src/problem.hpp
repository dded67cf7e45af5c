// From a run's options to its data and the plan of its network.
#pragma once

#include <xtape/fit.hpp>
#include <xtape/plan.hpp>

#include "options.hpp"

namespace xtape::cli {

struct Problem {
  Prepared data;
  NetworkPlan plan;
  /// The rows that choose the best step. With folds they are the training rows, out of fold.
  Dataset choosing;
};

/// Reads the data, and sets the network, the dtype, the loss and the split in `options` where they are unset.
/// `inherit` is a model whose encoding is kept, or empty.
Problem load_problem(RunOptions& options, const std::string& inherit);

/// The task's name, or the data file's without its extensions.
std::string problem_name(const RunOptions& options);

}  // namespace xtape::cli
