// What `train` picks when it is not told. The rules look at shapes and counts only.
#pragma once

#include <xtape/fit.hpp>
#include <xtape/network.hpp>

#include "options.hpp"

namespace xtape::cli {

/// By name or, if that is empty, the usual one for these targets.
std::string loss_name(const std::string& name, const Encoding& encoding);

std::string default_network(const Prepared& data, const DataFiles& files);
Network fresh_network(const NetworkPlan& plan, int64_t seed);
/// Fills in the batch, the budget, the rate and the rest.
void complete_recipe(RunOptions& options, const Prepared& data, const NetworkPlan& plan);
/// Keeps this many validation rows, if there are more.
void thin_validation(Prepared& data, int64_t rows);
std::string describe_recipe(const RunOptions& options, int64_t rows);

/// Refuses, before anything is allocated, a run that cannot fit in memory.
void require_memory(const RunOptions& options, const NetworkPlan& plan);

}  // namespace xtape::cli
