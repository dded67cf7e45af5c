// What `train` picks for a table or a series: an ensemble of small networks, each beside a linear model.
#pragma once

#include <xtape/examples.hpp>
#include <xtape/plan.hpp>

#include "options.hpp"

namespace xtape::cli {

inline constexpr int64_t usual_folds = 5;
/// A small table gets more, since each row that a member goes without costs it more.
int64_t default_folds(const Prepared& data);

/// One member.
std::string table_network(const Prepared& data);

/// For a network with a linear path, fills in what differs from the general rules.
void complete_table_recipe(RunOptions& options, const Prepared& data, const NetworkPlan& plan);

/// The input that tells a series' time, or null.
const Feature* time_input(const Encoding& encoding);

}  // namespace xtape::cli
