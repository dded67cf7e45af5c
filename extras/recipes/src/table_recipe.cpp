#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <xtape/arrays.hpp>
#include <xtape/check.hpp>
#include <xtape/fit.hpp>
#include <xtape/named_optimizers.hpp>

#include "recipe.hpp"
#include "rows.hpp"

namespace xtape::recipes {
namespace {

/// Narrow, since Muon's work grows with the cube of the width. Many outputs or many rows need more.
std::string blocks(const Prepared& data) {
  const bool is_large =
      data.train.rows() > 30'000 || (data.encoding.output[1] > 10 && data.train.rows() > 2000);
  const int64_t width = is_large ? 48 : 32;
  return fmt::format(
      "  linear({})\n  repeat(2, residual(layer_norm(), feed_forward({}, dropout=0.2)))\n  linear()", width,
      4 * width);
}

std::string number_embedding(const Prepared& data) {
  constexpr int64_t most_numbers = 128;  // past that, single thresholds matter little and cost much
  int64_t numbers = 0;
  for (const Feature& input : data.encoding.inputs)
    if (input.type != Feature::Type::category) numbers += input.width();
  if (numbers == 0 || numbers > most_numbers) return "";
  const auto bins =
      std::clamp<int64_t>(std::sqrt(data.train.rows()) / 2, 16, 48);  // more rows fill finer bins
  return fmt::format("  number_embedding({}, bins={})\n", numbers, bins);
}

/// Whether one of several series changes by far more than another, so that no one unit suits them all.
bool sizes_differ(const Prepared& data) {
  constexpr int64_t ample_rows = 5000;
  constexpr double far_more = 4;
  if (data.encoding.series.empty()) return false;
  const Batch sample = sample_of(data.train, ample_rows);
  const Tensor changes = mean(abs(sample.y - sample["last value"]), 1).to(DType::float64),
               &series = sample["series"];
  const Tensor none = zeros({static_cast<int64_t>(amax(series).item()) + 1}, DType::float64);
  const Tensor totals = index_add(none, 0, series, changes);
  const Tensor usual = masked_select(totals / index_add(none, 0, series, ones_like(changes)), totals);
  return usual.size() > 1 && amax(usual).item() > far_more * amin(usual).item();
}

const char* in_description(bool flag) { return flag ? "True" : "False"; }

}  // namespace

const Feature* time_input(const Encoding& encoding) {
  const auto found = std::ranges::find(encoding.inputs, encoding.time.name, &Feature::name);
  const bool is_input = found != encoding.inputs.end() && !found->name.empty();
  return is_input && found->type != Feature::Type::category ? &*found : nullptr;
}

int64_t default_folds(const Prepared& data) {
  return data.encoding.kind == DataKind::table && data.train.rows() < 1000 ? 2 * usual_folds : usual_folds;
}

std::string table_network(const Prepared& data) {
  const Encoding& encoding = data.encoding;
  if (encoding.kind == DataKind::table)
    return fmt::format("linear_path(\n{}{})", number_embedding(data), blocks(data));
  const auto targets = std::ranges::count(encoding.inputs, false, &Feature::clipped);
  if (targets == 0) return fmt::format("flatten()\n{}", blocks(data));  // classes have no changes
  return fmt::format("relative({}, skip={}, level={}, rescale={}, linear_path(\n{}))", targets,
                     time_input(encoding) ? 1 : 0, in_description(!data.wanders),
                     in_description(sizes_differ(data)), blocks(data));
}

void complete_table_recipe(RunOptions& options, const Prepared& data, const NetworkPlan& plan) {
  // A small table needs enough steps. A large one needs fewer epochs, so its work grows as the root of its
  // rows.
  constexpr double usual_epochs = 40, large_rows = 4000, least_epochs = 3;
  constexpr int64_t least_steps = 200;
  constexpr double measurements = 25, patience = 8;  // these networks overfit early, and never recover
  constexpr double averaged_share = 1.0 / 15;        // of the run, over which the weights are averaged
  if (!plan.has("linear_path")) return;
  const int64_t rows = data.train.rows();
  if (options.optimizer.empty()) options.optimizer = "muon";
  if (options.optimizer == "muon" && options.init.empty())
    unless_set(options.lr, 2 * find_optimizer("muon").defaults.lr);
  // Muon's work is the same for any batch, so batches grow with the table.
  unless_set(options.batch, std::clamp<int64_t>(3 * std::sqrt(rows), 16, 512));
  const int64_t epoch = steps_per_epoch(rows, options.batch);
  const int64_t epochs =
      std::llround(std::clamp(usual_epochs * std::sqrt(large_rows / rows), least_epochs, usual_epochs));
  if (options.epochs <= 0) unless_set(options.steps, std::max(epochs * epoch, least_steps));
  const double steps = options.epochs > 0 ? 1.0 * options.epochs * epoch : options.steps;
  unless_set(options.measure_every,
             static_cast<int64_t>(std::min(std::ceil(steps / measurements), 4.0 * epoch)));
  unless_set(options.average, std::clamp(1 - 1 / (averaged_share * steps), 0.0, 0.999));
  if (options.folds > 1)
    unless_set(options.patience, std::max(patience, patience * steps / measurements / options.measure_every));
}

}  // namespace xtape::recipes
