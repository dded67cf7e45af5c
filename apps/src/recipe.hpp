// What `train` picks when it is not told. The rules look at shapes and counts only.
#pragma once

#include <map>
#include <memory>

#include <xtape/fit.hpp>
#include <xtape/network.hpp>

#include "options.hpp"

namespace xtape::cli {

const std::map<std::string, Loss>& losses();
/// By name or, if that is empty, the usual one for these targets.
std::string loss_name(const std::string& name, const Encoding& encoding);

std::string default_network(const Encoding& encoding, const DataFiles& files);
Network fresh_network(const NetworkPlan& plan, int64_t seed);
/// Fills in the batch, the budget, the rate and the rest.
void complete_recipe(RunOptions& options, const Prepared& data, const NetworkPlan& plan);
std::string describe_recipe(const RunOptions& options, int64_t rows);

/// Refuses, before anything is allocated, a run that cannot fit in memory.
void require_memory(const RunOptions& options, const NetworkPlan& plan);
std::unique_ptr<Optimizer> make_optimizer(const RunOptions& options, const Module& module);

}  // namespace xtape::cli
