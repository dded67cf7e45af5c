// Ways through a Dataset, and a linear model of its rows.
#pragma once

#include <algorithm>

#include <xtape/dataset.hpp>
#include <xtape/detail/scoring.hpp>
#include <xtape/ensemble.hpp>

namespace xtape::recipes {

/// Rows to gather in one go where no network runs on them.
inline constexpr int64_t gathered_at_once = 1024;

template <class Visit>
void for_each_batch(const Dataset& examples, int64_t size, Visit visit) {
  for (int64_t first = 0; first < examples.rows(); first += size)
    visit(examples.gather(first, std::min(first + size, examples.rows())));
}

/// The batch must outlive the result.
inline Dataset examples_in(const Batch& batch) {
  return {batch.x.shape()[0], [&batch](Dataset::Rows rows) { return batch.take(rows); }};
}

/// As `thinned`, in one batch, and fewer where they would take much memory.
Batch sample_of(const Dataset& examples, int64_t rows);

/// The numbers below `count`, in an order that only the seed decides.
std::vector<int64_t> shuffled_rows(int64_t count, int64_t seed);

/// The "group" of each example.
std::vector<int64_t> groups_of(const Dataset& examples);

// Ridge and logistic regression: the baseline to beat, and the default network's linear path.

/// Where the penalty draws the predictions. For a series' changes it is zero, so that a drift must be earned.
enum class Toward { the_mean, zero };

/// A Linear for each fold, fitted without it, with the penalty that does best on the other folds. No members
/// if there are too many weights. `rows` has x [N, D], y, "group" and perhaps "weight".
Ensemble fit_linear(const Batch& rows, int64_t outputs, int64_t folds, Toward toward = Toward::the_mean);

}  // namespace xtape::recipes
