// From a run's options to its data and the plan of its network.
#pragma once

#include <xtape/fit.hpp>
#include <xtape/plan.hpp>

#include "options.hpp"

namespace xtape::cli {

struct Problem {
  Prepared data;
  NetworkPlan plan;
};

/// Reads the data, and sets the network, the dtype and the loss in `options` where they are empty.
/// `inherit` is a model whose encoding is kept, or empty.
Problem load_problem(RunOptions& options, const std::string& inherit);

/// The task's name, or the data file's without its extensions.
std::string problem_name(const RunOptions& options);

}  // namespace xtape::cli
