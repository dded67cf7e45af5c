// A column of categories as one-hot inputs, if it is worth them.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <xtape/detail/input_formulas.hpp>

#include "features.hpp"
#include "scales.hpp"

namespace xtape::data {
namespace {

/// How often the training rows hold each category.
struct Tally {
  std::vector<int64_t> counts;
  std::vector<size_t> present;
  int64_t filled = 0;

  Tally(const Categories& all, Dataset::Rows train) : counts(all.labels.size()) {
    for (int64_t row : train) {
      if (!std::isnan(all.codes[row])) ++counts[static_cast<size_t>(all.codes[row])], ++filled;
    }
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] > 0) present.push_back(i);
    }
  }
};

/// Whether rows of one category have more similar targets than chance would give them: an analysis of
/// variance, which sums the products of the centred targets over the pairs of rows within each category.
bool tells_of(const Values& target, const Categories& all, Dataset::Rows train) {
  constexpr double standard_errors = 3;  // chance passes about one column in 300
  std::vector<int64_t> rows(train.begin(), train.end());
  std::erase_if(rows, [&](int64_t row) { return std::isnan(target[row]) || std::isnan(all.codes[row]); });
  const Feature raw = moments_of(target, rows).feature("");
  Values clipped(target.size());
  for (int64_t row : rows) clipped[row] = inputs::standardise(target[row], raw.mean, raw.scale);
  const Feature spread = moments_of(clipped, rows).feature("");

  struct Sums {
    double count = 0, values = 0, squares = 0;
  };
  std::vector<Sums> categories(all.labels.size());
  for (int64_t row : rows) {
    const double value = (clipped[row] - spread.mean) / spread.scale;
    Sums& sums = categories[static_cast<size_t>(all.codes[row])];
    sums.count += 1, sums.values += value, sums.squares += value * value;
  }
  double likeness = 0, variance_by_chance = 0;
  for (const Sums& sums : categories) {
    if (sums.count < 2) continue;
    likeness += (sums.values * sums.values - sums.squares) / sums.count;
    variance_by_chance += 2 * (sums.count - 1) / sums.count;
  }
  return likeness > standard_errors * std::sqrt(variance_by_chance);
}

}  // namespace

std::string objection_to(const Categories& all, const std::vector<Values>& targets, Dataset::Rows train) {
  // So few categories, or so many rows of each, do no harm even where they mean nothing.
  constexpr int64_t handful = 10, many = 50, ample_rows = 100;
  const Tally tally(all, train);
  const int64_t distinct = std::ssize(tally.present);
  if (2 * distinct > tally.filled && (distinct > handful || (distinct == tally.filled && distinct > 3)))
    return "its values are mostly distinct";
  if (distinct <= many || tally.filled >= ample_rows * distinct) return "";
  if (std::ranges::any_of(targets, [&](const Values& target) { return tells_of(target, all, train); }))
    return "";
  return fmt::format("its {} values tell no more of the target than chance would", distinct);
}

Choice fit_category(const Column& column, const Categories& all, Dataset::Rows train) {
  const Tally tally(all, train);
  std::vector<size_t> kept = tally.present;
  const int64_t distinct = std::ssize(kept), missing = std::ssize(train) - tally.filled;
  if (distinct + (missing > 0) <= 1) return left_out(tally.filled == 0 ? "empty" : "constant");
  Feature feature{.name = column.name,
                  .type = Feature::Type::category,
                  .indicator = missing > 0,
                  .pooled = kept.size() > max_categories,
                  .matching = all.matching};
  std::ranges::stable_sort(kept, std::greater(), [&](size_t i) { return tally.counts[i]; });
  kept.resize(std::min(kept.size(), max_categories));
  std::ranges::sort(kept);
  std::vector<double> counts;
  for (size_t i : kept)
    feature.categories.push_back(all.labels[i]), counts.push_back(static_cast<double>(tally.counts[i]));
  const char* pooling = feature.pooled ? ", the rarest pooled past the limit of 1,000" : "";
  return {
      feature,
      fmt::format("{} categor{}{}{}", distinct, distinct == 1 ? "y" : "ies", pooling, missing_note(missing)),
      counts};
}

}  // namespace xtape::data
