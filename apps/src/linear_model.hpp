// Ridge and logistic regression: the baseline to beat, and the default network's linear path.
#pragma once

#include <xtape/dataset.hpp>
#include <xtape/ensemble.hpp>

namespace xtape::cli {

/// Where the penalty draws the predictions. For a series' changes it is zero, so that a drift must be earned.
enum class Toward { the_mean, zero };

/// A Linear for each fold, fitted without it, with the penalty that does best on the other folds. No members
/// if there are too many weights. `rows` has x [N, D], y, "group" and perhaps "weight".
Ensemble fit_linear(const Batch& rows, int64_t outputs, int64_t folds, Toward toward = Toward::the_mean);

}  // namespace xtape::cli
