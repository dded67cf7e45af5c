#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <xtape/arrays.hpp>
#include <xtape/detail/scoring.hpp>

#include "rows.hpp"

namespace xtape::recipes {
namespace {

void append(std::vector<double>& values, const Tensor& more) {
  const Tensor wide = more.to(DType::float64);
  values.insert(values.end(), wide.data<double>(), wide.data<double>() + wide.size());
}

/// The batch's rows are numbered from `first`. `run` neighbouring windows of a series count as a group.
void add_answers(Answers& answers, const Scored& scored, const Batch& batch, int64_t first, int64_t run,
                 const Encoding& encoding) {
  if (encoding.classifies()) {
    append(answers.truth, scored.target);
    append(answers.predicted, argmax(scored.output, -1));
    if (encoding.classes.size() == 2) append(answers.chance, select(encoding.decode(scored.output), -1, 1));
  } else {
    append(answers.truth, encoding.decode_targets(scored.target));
    append(answers.predicted, encoding.decode(scored.output));
  }
  const int64_t rows = batch.x.shape()[0], count = scored.target.size() / answers.width;
  const auto given = [&](const char* name) { return batch.others.contains(name) ? batch[name] : Tensor(); };
  const Tensor weights = given("weight"), groups = given("group"), series = given("series");
  append(answers.weight, weights.defined() ? weights : ones({count}));
  for (int64_t i = 0; i < count; ++i) {
    // Between padded sequences, the borders are only about right.
    const int64_t row = first + i * rows / count;
    answers.group.push_back(groups.defined() && !series.defined() ? groups.data<int64_t>()[i] : row / run);
    if (series.defined() && series.data<int64_t>()[i] == 0)
      answers.time.push_back(batch["time"].data<double>()[i]);
  }
}

std::string recall_line(const Metrics& metrics) {
  constexpr size_t most_shown = 12;
  auto recalls = metrics.recalls;
  const bool are_many = recalls.size() > most_shown;
  if (are_many) std::ranges::stable_sort(recalls, {}, [](const auto& recall) { return recall.second; });
  recalls.resize(std::min(recalls.size(), most_shown));
  std::string line = are_many ? "The lowest recalls:" : "Recall:";
  for (const auto& [name, recall] : recalls) line += fmt::format("  {} {}", printable(name), rounded(recall));
  return line + '\n';
}

}  // namespace

std::vector<int64_t> Answers::with_a_chance() const {
  std::vector<int64_t> places;
  for (int64_t i = 0; i < size(); ++i)
    if (truth[i] >= 0 && !std::isnan(chance[i])) places.push_back(i);
  return places;
}

Evaluation Scorer::evaluate(const Dataset& examples, const Predict& predict) const {
  Answers answers;
  answers.width = encoding.classifies() ? 1 : encoding.output.back();
  // Forecasts within a horizon of each other share targets.
  const int64_t run = std::max<int64_t>(std::min(encoding.horizon, examples.rows() / 2), 1);
  PooledLoss pooled;
  int64_t first = 0;
  for_each_batch(examples, batch, [&](const Batch& rows) {
    const Scored scored(predict(rows), rows);
    const Loss of_rows = [&](const Tensor& outputs, const Tensor&) { return criterion(outputs, rows); };
    pooled.add(PooledLoss::of(criterion.weights_of(rows).defined() ? of_rows : criterion.named.loss, scored));
    add_answers(answers, scored, rows, first, run, encoding);
    first += batch;
  });
  Metrics metrics = metrics_of(answers, encoding);
  metrics.rows = examples.rows(), metrics.loss = pooled.value();
  return {std::move(answers), std::move(metrics)};
}

std::vector<Baseline> Scorer::guesses() const {
  std::vector<Baseline> all{{"Guessing " + encoding.guess_name(),
                             [this](const Batch& rows) { return encoding.guess(rows, dtype); }}};
  if (encoding.season > 0) {
    all.push_back({fmt::format("Guessing the last season, of {}", encoding.season),
                   [](const Batch& rows) { return rows["last season"]; }});
  }
  return all;
}

std::string Scorer::compare(const std::string& heading, const Metrics& metrics, const Dataset& examples,
                            const std::vector<Baseline>& baselines) const {
  std::vector<std::pair<std::string, std::string>> lines{
      {fmt::format("{} ({} rows):", heading, grouped(metrics.rows)), metrics.line()}};
  for (const auto& [name, predict] : baselines)
    lines.emplace_back(name + ':', evaluate(examples, predict).metrics.line());
  size_t width = 0;
  for (const auto& [name, line] : lines) width = std::max(width, name.size());
  std::string text;
  for (const auto& [name, line] : lines) text += fmt::format("{:{}}  {}\n", name, width, line);
  return metrics.recalls.empty() ? text : text + recall_line(metrics);
}

}  // namespace xtape::recipes
