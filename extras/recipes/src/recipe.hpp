// What `train` picks when it is not told. The rules look at shapes and counts only.
#pragma once

#include <xtape/detail/learner.hpp>
#include <xtape/detail/run_options.hpp>
#include <xtape/examples.hpp>
#include <xtape/fit.hpp>
#include <xtape/network.hpp>
#include <xtape/plan.hpp>

namespace xtape::recipes {

std::string default_network(const Prepared& data, const DataFiles& files);
/// With new weights. Layers that adapt to their inputs have seen the training rows.
Network fresh_network(const Problem& problem, int64_t seed);
/// Fills in the batch, the budget, the rate and the rest.
void complete_recipe(RunOptions& options, const Problem& problem);
/// Keeps no more rows to choose the best step than the options say.
void thin_validation(Problem& problem, const RunOptions& options);

/// Refuses, before anything is allocated, a run that cannot fit in memory.
void require_memory(const RunOptions& options, const NetworkPlan& plan);

// What `train` picks for a table or a series: an ensemble of small networks, each beside a linear model.

inline constexpr int64_t usual_folds = 5;
/// A small table gets more, since each row that a member goes without costs it more.
int64_t default_folds(const Prepared& data);

/// One member.
std::string table_network(const Prepared& data);

/// For a network with a linear path, fills in what differs from the general rules.
void complete_table_recipe(RunOptions& options, const Prepared& data, const NetworkPlan& plan);

/// The input that tells a series' time, or null.
const Feature* time_input(const Encoding& encoding);

// What `train` picks for a text. In the minute or so that a run may take, a recurrent network learns far more
// than attention does.

std::string text_network(const Prepared& data);

/// For a recurrent network on a text, fills in what differs from the general rules.
void complete_text_recipe(RunOptions& options, const Prepared& data, const NetworkPlan& plan);

// Which rows choose a run's best step. A score on those same rows would flatter it.

/// With folds, all training rows. Otherwise the validation rows or, if they are few, some that it takes from
/// training. If `may_lower_folds`, there are no more folds than groups.
Dataset choosing_rows(RunOptions& options, Prepared& data, bool may_lower_folds);

}  // namespace xtape::recipes
