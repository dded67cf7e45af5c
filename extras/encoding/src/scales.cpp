#include "scales.hpp"

#include <algorithm>

#include "kinds.hpp"

namespace xtape::data {
namespace {

/// Five times as far from the median as 95% of the values are: ten deviations of a bell curve.
Fence fence_of_sorted(const Values& sorted) {
  constexpr double ordinary_share = 0.95, room = 5;
  if (sorted.empty()) return {};
  const double median = sorted[(sorted.size() - 1) / 2];
  Values distances(sorted.size());
  std::ranges::transform(sorted, distances.begin(), [&](double value) { return std::abs(value - median); });
  const auto reach =
      distances.begin() + static_cast<int64_t>(ordinary_share * static_cast<double>(sorted.size() - 1));
  std::ranges::nth_element(distances, reach);
  return *reach > 0 ? Fence{median - room * *reach, median + room * *reach} : Fence{};
}

}  // namespace

Fence fence_around(const Values& values, Dataset::Rows rows) {
  // After each leap comes the first value that is not the last one taken. So a run of one value counts once,
  // and a column of mostly zeros still shows its other values.
  Leaps leap(rows.size(), fence_sample);
  Values sample;
  for (size_t i = 0; i < rows.size();) {
    const double value = values[rows[i]];
    const bool is_new = !std::isnan(value) && (sample.empty() || value != sample.back());
    if (is_new) sample.push_back(value);
    i += is_new ? leap() : 1;
  }
  std::ranges::sort(sample);
  const Fence of_cells = fence_of_sorted(sample);
  // A code for "unknown" may fill many cells, but it is only one of the distinct values.
  sample.erase(std::unique(sample.begin(), sample.end()), sample.end());
  const Fence of_distinct = fence_of_sorted(sample);
  return {std::max(of_cells.least, of_distinct.least), std::min(of_cells.most, of_distinct.most)};
}

std::vector<int64_t> remove_wild_targets(Values& targets) {
  constexpr double gap = 20;  // that sets a slip apart from the end of a long tail
  const Fence fence = fence_around(targets, count_up(0, std::ssize(targets)));
  const double centre = fence.least / 2 + fence.most / 2;
  double reach = 0;
  int64_t count = 0;
  std::vector<std::pair<double, int64_t>> wild;  // distance and row
  for (int64_t row = 0; row < std::ssize(targets); ++row) {
    if (std::isnan(targets[row])) continue;
    ++count;
    if (fence.holds(targets[row])) {
      reach = std::max(reach, std::abs(targets[row] - centre));
    } else {
      wild.emplace_back(std::abs(targets[row] - centre), row);
    }
  }
  std::ranges::sort(wild, std::greater());
  for (; !wild.empty() && wild.back().first <= gap * reach; wild.pop_back()) reach = wild.back().first;
  // More than 1% are a part of the data; but one code for "unknown" may fill 5%.
  if (wild.empty() || std::ssize(wild) * (wild.front().first == wild.back().first ? 20 : 100) > count)
    return {};
  std::vector<int64_t> rows;
  for (const auto& [distance, row] : wild) rows.push_back(row), targets[row] = NAN;
  std::ranges::sort(rows);
  return rows;
}

bool Moments::is_constant(double epsilon) const {
  constexpr double roundings = 4;
  const bool is_exact = least_ == std::floor(least_) && most_ == std::floor(most_) && least_ != most_;
  return !is_exact && most_ - least_ <= roundings * epsilon * std::abs(most_);
}

Feature Moments::feature(std::string name, double epsilon) const {
  const long double shift = sum_ / std::max<int64_t>(count_, 1);
  const auto mean = static_cast<double>(first_ + shift);
  const auto scale = static_cast<double>(std::sqrt(squares_ / std::max<int64_t>(count_, 1) - shift * shift));
  const double idle_scale = least_ == most_ ? 1 : std::abs(mean);  // leaves rounding as small as it is
  return {.name = std::move(name),
          .mean = mean,
          .scale = is_constant(epsilon) ? idle_scale
                   : scale > 0          ? scale
                                        : 1,
          .least = least_,
          .most = most_};
}

Moments moments_of(const Values& values, Dataset::Rows rows, Fence fence) {
  Moments moments;
  for (int64_t row : rows) {
    if (fence.holds(values[row])) moments.add(values[row]);
  }
  return Moments(moments);  // a copy, so that the sums above can stay in registers
}

Fence familiar_values(const Feature& feature) {
  constexpr double ample_scales = 30;  // for a feature that knows no range
  const double width = feature.most - feature.least;
  if (width > 0) return {feature.least - width, feature.most + width};
  return {feature.mean - ample_scales * feature.scale, feature.mean + ample_scales * feature.scale};
}

}  // namespace xtape::data
