#include "rows.hpp"

#include <xtape/random.hpp>

namespace xtape::recipes {

Dataset thinned(const Dataset& examples, int64_t rows) {
  const int64_t all = examples.rows();
  if (rows >= all) return examples;
  std::vector<int64_t> kept(rows);
  for (int64_t i = 0; i < rows; ++i) kept[i] = static_cast<int64_t>((i + 0.5) / rows * all);
  return examples.subset(std::move(kept));
}

Batch sample_of(const Dataset& examples, int64_t rows) {
  constexpr int64_t most_values = 8'000'000;
  const Batch first = examples.gather(0, 1);
  const int64_t affordable = std::max<int64_t>(most_values / (first.x.size() + first.y.size()), 1);
  const Dataset sample = thinned(examples, std::min(rows, affordable));
  return sample.gather(0, sample.rows());
}

std::vector<int64_t> shuffled_rows(int64_t count, int64_t seed) {
  const KeepGenerator callers;
  manual_seed(seed);
  const Tensor order = randperm(count);
  return {order.data<int64_t>(), order.data<int64_t>() + count};
}

std::vector<int64_t> groups_of(const Dataset& examples) {
  std::vector<int64_t> groups;
  for_each_batch(examples, gathered_at_once, [&](const Batch& batch) {
    const Tensor& own = batch["group"];
    groups.insert(groups.end(), own.data<int64_t>(), own.data<int64_t>() + own.size());
  });
  return groups;
}

}  // namespace xtape::recipes
