#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include <xtape/arrays.hpp>
#include <xtape/check.hpp>
#include <xtape/detail/scoring.hpp>

#include "rows.hpp"

namespace xtape::recipes {
namespace {

/// Over the inputs' last axis: 1 where they come from this column.
Tensor inputs_from(const std::string& column, const Encoding& encoding, const std::vector<int64_t>& offsets) {
  Tensor mask = zeros({encoding.input.back()});
  for (size_t i = 0; i < offsets.size(); ++i) {
    if (encoding.inputs[i].name == column)
      std::fill_n(mask.mutable_data<float>() + offsets[i], encoding.inputs[i].width(), 1);
  }
  return mask;
}

/// One number for each row, by which equal cells sort together, and missing ones too.
Tensor sort_key(const Tensor& inputs, const Feature& feature) {
  if (feature.type == Feature::Type::category) return argmax(inputs, 1);
  constexpr double beyond_all = 100;  // inputs stay within 8
  return select(inputs, 1, 0) + (feature.indicator ? beyond_all : 0) * select(inputs, 1, -1);
}

/// How much each row's target differs from the next row's, on average, in this order. Rows of one group, as
/// copies are, do not count as neighbours.
double difference_between_neighbours(const Tensor& target, const Tensor& groups, const Tensor& order) {
  const auto step = [&](const Tensor& values) {
    const Tensor sorted = values[order];
    return slice(sorted, 0, 1, order.size()) - slice(sorted, 0, 0, order.size() - 1);
  };
  const Tensor change = step(target), counts = not_equal(step(groups), 0).to(DType::float64);
  const Tensor differences = target.dtype() == DType::int64 ? not_equal(change, 0) : change * change;
  constexpr double ample_pairs = 30;
  return sum(counts).item() < ample_pairs
             ? NAN
             : (sum(differences.to(DType::float64) * counts) / sum(counts)).item();
}

}  // namespace

Importance importance_of_columns(const Scorer& scorer, const Dataset& examples, const Predict& predict) {
  const Encoding& encoding = scorer.encoding;
  require(encoding.has_columns(), "--importance", "only a table or a series has columns");
  const Dataset donors = examples.subset(shuffled_rows(examples.rows(), 0));
  const std::vector<int64_t> offsets = encoding.offsets();
  const double plain = scorer.evaluate(examples, predict).metrics.loss;
  Importance importance;
  for (const Feature& input : encoding.inputs) {
    if (input.lead > 0) continue;
    const Tensor mask = inputs_from(input.name, encoding, offsets);
    const Dataset shuffled(examples.rows(), [&](Dataset::Rows rows) {
      Batch batch = examples.gather(rows);
      batch.x = where(mask, donors.gather(rows).x, batch.x);
      return batch;
    });
    importance.emplace_back(input.name, scorer.evaluate(shuffled, predict).metrics.loss - plain);
  }
  std::ranges::stable_sort(importance, std::greater(), [](const auto& column) { return column.second; });
  return importance;
}

Importance brief_importance(const Scorer& scorer, const Dataset& examples, const Predict& predict) {
  constexpr int64_t most_columns = 200, rows_in_all = 20'000;
  const auto columns = std::ssize(scorer.encoding.inputs);
  if (!scorer.encoding.has_columns() || columns < 2 || columns > most_columns) return {};
  return importance_of_columns(scorer, thinned(examples, rows_in_all / columns), predict);
}

Notes find_giveaways(const Dataset& examples, const Encoding& encoding) {
  constexpr int64_t ample_rows = 2000;
  constexpr double unexplained = 0.02;  // of the target's variation: no honest single column leaves less
  if (encoding.kind != DataKind::table || encoding.inputs.size() < 2) return {};
  const Batch in_file_order = sample_of(examples, ample_rows);
  const int64_t rows = in_file_order.x.shape()[0];
  const Batch sample = in_file_order.take(shuffled_rows(rows, 0));
  const std::vector<int64_t> offsets = encoding.offsets();
  Notes warnings;
  for (size_t t = 0; t < encoding.targets.size(); ++t) {
    const Tensor target = encoding.classifies() ? sample.y : select(sample.y, 1, t);
    const double by_chance =
        difference_between_neighbours(target, sample["group"], arange(rows, DType::int64));
    // Even a perfect column has one change between each class and the next.
    const double borders = encoding.classifies()
                               ? std::min(unexplained * 2 * by_chance, (encoding.classes.size() - 1.0) / rows)
                               : 0;
    for (size_t i = 0; i < offsets.size(); ++i) {
      const Feature& input = encoding.inputs[i];
      const Tensor order =
          argsort(sort_key(slice(sample.x, 1, offsets[i], offsets[i] + input.width()), input));
      if (!(difference_between_neighbours(target, sample["group"], order) <
            unexplained * by_chance + borders))
        continue;
      warnings.push_back(
          fmt::format("Warning: \"{}\" alone gives \"{}\" away. If it will not be known when you predict, it "
                      "is a leak: name it in --ignore",
                      printable(input.name), printable(encoding.targets[t].name)));
    }
  }
  return warnings;
}

}  // namespace xtape::recipes
