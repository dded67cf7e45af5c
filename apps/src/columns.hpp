// What each column of a table does for the predictions.
#pragma once

#include "evaluation.hpp"

namespace xtape::cli {

/// Columns, each with how much the loss rises when it is shuffled. The most important is first.
using Importance = std::vector<std::pair<std::string, double>>;
Importance importance_of_columns(const Judge& judge, const Dataset& examples, const Predict& predict);
/// The same on as many rows as take a moment. Nothing for other data, or for very many columns.
Importance brief_importance(const Judge& judge, const Dataset& examples, const Predict& predict);

/// A warning for each column from which alone the target follows.
Notes find_giveaways(const Dataset& examples, const Encoding& encoding);

}  // namespace xtape::cli
