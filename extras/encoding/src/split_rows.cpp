// Which rows are held out for validation, where no groups have to stay together.
#include <algorithm>
#include <cmath>
#include <random>

#include "kinds.hpp"

namespace xtape::data {

int64_t valid_count(int64_t count, double fraction) {
  if (fraction == 0 || count < 2) return 0;
  return std::clamp<int64_t>(std::llround(static_cast<double>(count) * fraction), 1, count - 1);
}

Split split_rows(const Indices& rows, const std::vector<double>& strata, bool are_classes,
                 const Request& request) {
  const int64_t count = std::ssize(rows), held = valid_count(count, request.valid_fraction);
  if (held == 0) return {rows, {}};
  std::mt19937_64 random(request.options.seed);
  std::vector<std::pair<double, int64_t>> order;
  order.reserve(count);
  for (int64_t row : rows) order.emplace_back(strata[row], row);
  std::shuffle(order.begin(), order.end(), random);
  std::stable_sort(order.begin(), order.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });

  // One row from each of `held` equal stretches of that order.
  std::vector<bool> is_held(strata.size());
  for (int64_t i = 0; i < held; ++i) {
    const int64_t first = i * count / held, end = (i + 1) * count / held;
    is_held[order[first + random() % (end - first)].second] = true;
  }
  // A class that lost all of its rows gets one back.
  for (int64_t first = 0, end = 0; are_classes && first < count; first = end) {
    bool all_held = true;
    for (; end < count && order[end].first == order[first].first; ++end)
      all_held &= is_held[order[end].second];
    if (all_held) is_held[order[first].second] = false;
  }
  Split split;
  for (int64_t row : rows) (is_held[row] ? split.valid : split.train).push_back(row);
  return split;
}

}  // namespace xtape::data
