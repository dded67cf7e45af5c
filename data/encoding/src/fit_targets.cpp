#include <algorithm>
#include <numeric>
#include <set>

#include <xtape/check.hpp>

#include "features.hpp"
#include "unicode.hpp"

namespace xtape::data {
namespace {

bool has_few_whole_values(const Values& values, Dataset::Rows rows) {
  constexpr size_t few = 20;
  std::set<double> distinct;
  for (int64_t row : rows) {
    if (std::isnan(values[row])) continue;
    distinct.insert(values[row]);
    if (values[row] != std::round(values[row]) || distinct.size() > few) return false;
  }
  return 2 * distinct.size() <= rows.size();
}

Feature fit_number_target(const Table& table, const Column& column, Dataset::Rows train, bool may_suggest,
                          Notes& notes) {
  const Values values = read_numbers(table, column);
  Moments moments;
  for (int64_t row : train) {
    if (!std::isnan(values[row])) moments.add(values[row]);
  }
  const bool suggest = may_suggest && has_few_whole_values(values, train);
  notes.push_back(fmt::format(
      "{}: the target, a number{}", shown(column.name),
      suggest ? "; it has few whole values, so if they are classes give --loss cross_entropy" : ""));
  return moments.feature(column.name);
}

void fit_classes(const Table& table, const Column& column, Dataset::Rows train, Encoding& encoding,
                 Notes& notes) {
  Categories categories = read_categories(column);
  check_class_count(categories.labels.size(), fmt::format("{}, column {}", table.source, shown(column.name)));
  std::vector<int64_t> counts(categories.labels.size());
  for (int64_t row : train) {
    if (!column.is_missing(row)) ++counts[static_cast<size_t>(categories.codes[row])];
  }
  notes.push_back(fmt::format("{}: the target, {} classes: {}", shown(column.name), counts.size(),
                              shown(categories.labels)));
  encoding.targets.push_back({.name = column.name, .type = Feature::Type::category});
  encoding.classes = std::move(categories.labels);
  encoding.class_shares = class_shares(counts);
}

}  // namespace

Feature Moments::feature(std::string name) const {
  const long double shift = sum_ / std::max<int64_t>(count_, 1);
  const auto scale = static_cast<double>(std::sqrt(squares_ / std::max<int64_t>(count_, 1) - shift * shift));
  return {
      .name = std::move(name), .mean = static_cast<double>(first_ + shift), .scale = scale > 0 ? scale : 1};
}

bool holds_classes(const Column& column, const DataOptions& options) {
  if (options.classify) return *options.classify;
  const auto names_it = [&](const std::string& name) { return name_key(name) == name_key(column.name); };
  if (std::any_of(options.categorical.begin(), options.categorical.end(), names_it)) return true;
  if (std::any_of(options.numeric.begin(), options.numeric.end(), names_it)) return false;
  const Census census = take_census(column);
  if (census.words == 0 || holds_numbers(column)) return false;
  // Whole prices that seldom repeat are no classes either, however many cells say "on request".
  return census.numbers <= census.words || 2 * std::ssize(read_categories(column).labels) <= census.numbers;
}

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

void fit_targets(const Table& table, const DataOptions& options, Dataset::Rows train, Encoding& encoding,
                 Notes& notes) {
  std::set<const Column*> seen;
  for (const std::string& name : options.targets) {
    const Column& column = table.column(name);
    require(seen.insert(&column).second, "--target", "{} is named twice", shown(name));
    require(!is_listed(table, column, options.ignore), "--ignore", "{} is a target", shown(name));
    const bool is_alone = options.targets.size() == 1 && (options.window == 0 || options.horizon == 1);
    if (holds_classes(column, options)) {
      require(is_alone, "--target", "{} holds classes, so it must be the only target, with a horizon of 1",
              shown(name));
      fit_classes(table, column, train, encoding, notes);
    } else {
      encoding.targets.push_back(
          fit_number_target(table, column, train, is_alone && !options.classify, notes));
    }
  }
}

}  // namespace xtape::data
