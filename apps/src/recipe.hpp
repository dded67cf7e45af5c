// What `train` picks when it is not told. The rules look at shapes and counts only.
#pragma once

#include <xtape/fit.hpp>
#include <xtape/network.hpp>

#include "problem.hpp"

namespace xtape::cli {

/// By name or, if that is empty, the usual one for these targets.
std::string loss_name(const std::string& name, const Encoding& encoding);

std::string default_network(const Prepared& data, const DataFiles& files);
/// With new weights. Layers that adapt to their inputs have seen the training rows.
Network fresh_network(const Problem& problem, int64_t seed);
/// Fills in the batch, the budget, the rate and the rest.
void complete_recipe(RunOptions& options, const Problem& problem);
/// Keeps no more rows to choose the best step than the options say.
void thin_validation(Problem& problem, const RunOptions& options);
std::string describe_split(const RunOptions& options, const Problem& problem);
std::string describe_recipe(const RunOptions& options, int64_t rows);

/// Refuses, before anything is allocated, a run that cannot fit in memory.
void require_memory(const RunOptions& options, const NetworkPlan& plan);

}  // namespace xtape::cli
