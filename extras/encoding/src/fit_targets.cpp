// Whether a target is classes or numbers, and its scale.
#include <algorithm>
#include <numeric>
#include <set>

#include <xtape/check.hpp>
#include <xtape/detail/cells.hpp>
#include <xtape/detail/text.hpp>

#include "features.hpp"
#include "scales.hpp"

namespace xtape::data {
namespace {

/// 0 and 1, or any other two numbers.
bool has_two_values(const Table& table, const Column& column, const Census& census) {
  if (census.words > 0 || census.numbers <= 2 || count_distinct(read_numbers(table, column), 3) > 2)
    return false;
  return std::ranges::count_if(read_categories(table, column, false).labels, std::not_fn(is_placeholder)) >=
         2;
}

bool holds_classes(const Table& table, const Column& column, bool is_alone) {
  const Census census = take_census(column);
  if (census.words == 0 && census.numbers == 0) return column.words.size() > 1;  // such as "none" and "-"
  if (census.words == 0 || holds_numbers(column))
    return is_alone && (holds_long_codes(column) || has_two_values(table, column, census));
  // Whole prices that seldom repeat are no classes either, however many cells say "on request".
  return census.numbers <= census.words ||
         2 * std::ssize(read_categories(table, column, false).labels) <= census.numbers;
}

void choose_classes(const Table& table, const Column& column, bool is_declared, bool is_asked,
                    Encoding& encoding, Notes& notes) {
  constexpr int64_t many = 100;
  const std::string place = fmt::format("{}, column {}", table.source, shown(column.name));
  Categories categories = read_categories(table, column, is_declared);
  std::vector<std::string>& labels = categories.labels;
  if (!is_asked && holds_numbers(column)) std::erase_if(labels, is_placeholder);
  check_class_count(labels.size(), place);
  if (!is_asked &&
      (!column.keeps_spellings || (std::ssize(labels) > many && 2 * std::ssize(labels) > table.rows()))) {
    fail(ErrorCode::data, place,
         "its {} distinct values, such as {}, are neither numbers nor classes that recur; write amounts "
         "without units, or give {} if they are classes",
         labels.size(), shown(labels.back()), option("classify", "true"));
  }
  if (categories.doubts_na) {
    fail(ErrorCode::data, place,
         "NA may be a class or a missing label; name the column in {} if it is a class, or else empty those "
         "cells",
         option("categorical"));
  }
  accept(table, categories, notes);
  notes.push_back(
      fmt::format("{}: the target, {} classes: {}", shown(column.name), labels.size(), shown(labels)));
  encoding.targets.push_back(
      {.name = column.name, .type = Feature::Type::category, .matching = categories.matching});
  encoding.classes = std::move(labels);
}

bool has_few_whole_values(const Table& table, const Column& column) {
  constexpr size_t few = 20;
  const size_t distinct =
      has_fractions(column) ? few + 1 : count_distinct(read_numbers(table, column), few + 1);
  return distinct <= few && 2 * distinct <= column.forms.size();
}

}  // namespace

void check_class_count(size_t count, std::string_view source) {
  if (count > max_classes) fail(ErrorCode::data, source, "its classes are past the limit of 100,000");
  if (count < 2)
    fail(ErrorCode::data, source, "a classifier needs two classes or more, and there is only {}", count);
}

std::vector<double> class_shares(const std::vector<int64_t>& counts) {
  const double total = std::max(1.0, std::accumulate(counts.begin(), counts.end(), 0.0));
  std::vector<double> shares(counts.begin(), counts.end());
  for (double& share : shares) share /= total;
  return shares;
}

void choose_targets(const Table& table, const DataOptions& options, Encoding& encoding, Notes& notes) {
  const Roles roles(table, options);
  const bool is_alone = roles.targets.size() == 1 && options.horizon == 1;
  for (const Column* target : roles.targets) {
    const Column& column = *target;
    require(std::ranges::count(roles.targets, target) == 1, option("targets"), "{} is named twice",
            shown(column.name));
    require(!is_listed(column, roles.ignore), option("ignore"), "{} is a target", shown(column.name));
    const bool is_declared = is_listed(column, roles.categorical);
    const bool is_asked = options.classify || is_declared || is_listed(column, roles.numeric);
    if (is_asked ? options.classify.value_or(is_declared) : holds_classes(table, column, is_alone)) {
      require(is_alone, option("targets"),
              "{} holds classes, so it must be the only target, with a horizon of 1", shown(column.name));
      choose_classes(table, column, is_declared, is_asked, encoding, notes);
      continue;
    }
    const bool suggests = is_alone && !is_asked && has_few_whole_values(table, column);
    notes.push_back(fmt::format(
        "{}: the target, a number{}", shown(column.name),
        suggests ? "; it has few whole values, so if they are classes give " + option("classify", "true")
                 : ""));
    encoding.targets.push_back({.name = column.name});
  }
}

void fit_targets(const std::vector<Values>& targets, Dataset::Rows train, Encoding& encoding) {
  if (!encoding.classifies()) {
    for (size_t t = 0; t < targets.size(); ++t)
      encoding.targets[t] = moments_of(targets[t], train).feature(encoding.targets[t].name);
    return;
  }
  std::vector<int64_t> counts(encoding.classes.size());
  for (int64_t row : train) {
    if (!std::isnan(targets[0][row])) ++counts[static_cast<size_t>(targets[0][row])];
  }
  encoding.class_shares = class_shares(counts);
}

void fit_skewed_targets(const Roles& roles, const std::vector<Values>& targets, Dataset::Rows train,
                        Encoding& encoding, Notes& notes) {
  // In deviations: how near zero the mean is where a fit would stray below it, and where a few rows would
  // take all of its attention. The second holds for log-normal values that span a factor of 200.
  constexpr double near_zero = 1.25, heavy_tail = 0.5, mean_in_medians = 2.5;
  for (size_t t = 0; t < targets.size() && !encoding.classifies(); ++t) {
    Feature& target = encoding.targets[t];
    if (is_listed(*roles.targets[t], roles.numeric) || target.least < 0 || target.least == target.most)
      continue;
    target.non_negative = target.mean < near_zero * target.scale;
    if (target.mean > heavy_tail * target.scale) continue;
    Values sorted;
    for (const int64_t row : train) sorted.push_back(targets[t][row]);
    std::ranges::sort(sorted);
    const double small = sorted[sorted.size() / 20], median = sorted[sorted.size() / 2];
    if (small == 0 || target.mean < mean_in_medians * median)
      continue;  // many zeros have no useful logarithm
    target.knee = small / 10;
    Moments moments;
    for (const double value : sorted) moments.add(compressed(value, target));
    const Feature scaled = moments.feature("");
    target.mean = scaled.mean, target.scale = scaled.scale;
    notes.push_back(
        fmt::format("{}: a few values dwarf the rest, so its logarithm is fitted ({} fits it as it is)",
                    shown(target.name), option("numeric")));
  }
}

}  // namespace xtape::data
