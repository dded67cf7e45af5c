#include <set>
#include <unordered_map>

#include <xtape/check.hpp>

#include "recipe.hpp"
#include "rows.hpp"

namespace xtape::recipes {
namespace {

/// A table's and a series' examples have groups of their own. In an array each example is one.
Dataset with_groups(const Dataset& examples, const Encoding& encoding, int64_t seed) {
  if (encoding.kind != DataKind::arrays) return examples;
  return examples.with("group", Tensor(shuffled_rows(examples.rows(), seed), {examples.rows()}));
}

void settle_folds(RunOptions& options, const Dataset& train, bool may_lower) {
  std::set<int64_t> groups;
  for (int64_t first = 0; first < train.rows() && std::ssize(groups) < options.folds;
       first += gathered_at_once) {
    const Tensor some = train.gather(first, std::min(first + gathered_at_once, train.rows()))["group"];
    groups.insert(some.data<int64_t>(), some.data<int64_t>() + some.size());
  }
  const int64_t count = std::ssize(groups);
  const bool is_grouped = !options.group.empty();
  require(count >= options.folds || (may_lower && (count > 1 || !is_grouped)), "train",
          "{} folds need as many {}, but the data has {}", may_lower ? 2 : options.folds,
          is_grouped ? "groups" : "rows", count);
  options.folds = std::min(options.folds, count);
}

bool needs_rows_apart(const RunOptions& options, const Prepared& data) {
  // The best of a run's many scores on n rows is about 0.2 / √n too high: here a point or so.
  constexpr int64_t ample_targets = 200;
  constexpr int64_t easily_memorised = 5000;  // rows, by a run of the default length
  const Encoding& encoding = data.encoding;
  if (encoding.kind == DataKind::text) return false;
  const bool has_budget = options.steps != RunOptions::unset || options.epochs != RunOptions::unset;
  if (data.valid.rows() == 0) return !has_budget && data.train.rows() < easily_memorised;
  return data.valid.rows() * (encoding.output.row_elements() / encoding.output.back()) < ample_targets;
}

/// Takes every tenth group out of `train`, counting from the end, or fewer of very many.
Dataset take_some(Dataset& train, const std::vector<int64_t>& groups) {
  constexpr int64_t ample_rows = 1000;
  const size_t every = std::max<int64_t>(10, train.rows() / ample_rows);
  std::unordered_map<int64_t, size_t> places;
  for (size_t row = groups.size(); row-- > 0;) places.try_emplace(groups[row], places.size());
  std::vector<int64_t> kept, taken;
  for (int64_t row = 0; row < train.rows(); ++row)
    (places.size() > 1 && places[groups[row]] % every == 0 ? taken : kept).push_back(row);
  Dataset some = train.subset(std::move(taken));
  train = train.subset(std::move(kept));
  return some;
}

}  // namespace

Dataset choosing_rows(RunOptions& options, Prepared& data, bool may_lower_folds) {
  if (options.folds > 1) {
    if (data.encoding.kind == DataKind::text) throw UsageError("a text takes no --folds");
    data.train = with_groups(data.train, data.encoding, options.seed);
    settle_folds(options, data.train, may_lower_folds);
  }
  unless_set(options.chooses_apart, options.folds == 1 && needs_rows_apart(options, data));
  if (options.folds > 1) return data.train;
  if (options.chooses_apart == 0) return data.valid;
  return take_some(data.train, groups_of(with_groups(data.train, data.encoding, options.seed)));
}

}  // namespace xtape::recipes
