// Ways through a Dataset.
#pragma once

#include <algorithm>

#include <xtape/dataset.hpp>

namespace xtape::cli {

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

/// At most this many of the examples, evenly spaced.
Dataset thinned(const Dataset& examples, int64_t rows);
/// The same in one batch, and fewer where they would take much memory.
Batch sample_of(const Dataset& examples, int64_t rows);

/// The numbers below `count`, in an order that only the seed decides.
std::vector<int64_t> shuffled_rows(int64_t count, int64_t seed);

/// The "group" of each example.
std::vector<int64_t> groups_of(const Dataset& examples);

}  // namespace xtape::cli
