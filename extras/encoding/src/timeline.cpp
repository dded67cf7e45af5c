#include "timeline.hpp"

#include <algorithm>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/detail/cells.hpp>
#include <xtape/detail/text.hpp>

#include "columns.hpp"
#include "features.hpp"

namespace xtape::data {
namespace {

/// For each row, a number for its series.
Values series_of_rows(const Table& table, const Column* column) {
  if (column == nullptr) return Values(table.rows());
  Values codes = read_categories(table, *column, true).codes;
  std::ranges::replace_if(
      codes, [](double code) { return std::isnan(code); }, -1);
  return codes;
}

bool repeats_a_time(const Values& times, const Values& series) {
  std::vector<std::pair<double, double>> pairs;
  pairs.reserve(times.size());
  for (size_t row = 0; row < times.size(); ++row) pairs.emplace_back(series[row], times[row]);
  std::ranges::sort(pairs);
  return std::ranges::adjacent_find(pairs) != pairs.end();
}

/// A column that splits the rows into series in which no time repeats, or null.
const Column* find_series_column(const Table& table, const Values& times) {
  constexpr size_t least_length = 3;
  // Whole numbers such as these split the months of one series into years.
  const auto holds_years = [](const Column& column) {
    return column.is_number(0) && column.number(0) >= 1700 && column.number(0) <= 2100;
  };
  for (const bool in_words : {true, false}) {
    for (const Column& column : table.columns) {
      if (holds_numbers(column) == in_words || is_named_as_time(column.name) || has_fractions(column) ||
          holds_years(column) || !column.keeps_spellings)
        continue;
      const Values series = series_of_rows(table, &column);
      if (count_distinct(series, series.size()) * least_length <= series.size() &&
          !repeats_a_time(times, series))
        return &column;
    }
  }
  return nullptr;
}

/// A year or a step number tells the order if its name says so and it only ever rises, or only falls. Among
/// several series it is enough that none repeats a value.
bool counts_time(const Table& table, const Column& column, const DataOptions& options) {
  if (!is_named_as_time(column.name) || take_census(column).numbers < table.rows()) return false;
  const Values values = read_numbers(table, column);
  if (!options.series.empty())
    return !repeats_a_time(values, series_of_rows(table, &table.column(options.series)));
  return std::ranges::adjacent_find(values, std::greater_equal()) == values.end() ||
         std::ranges::adjacent_find(values, std::less_equal()) == values.end();
}

void refuse_mixed_series(const Table& table, const Column& column) {
  if (!is_named_as_time(column.name) || take_census(column).numbers < table.rows()) return;
  const Values times = read_numbers(table, column);
  if (!repeats_a_time(times, Values(times.size()))) return;
  const Column* series = find_series_column(table, times);
  if (series == nullptr) return;
  fail(
      ErrorCode::data, table.source,
      "{} runs through its values once for each {}, as if there were several series: give {}, or if there is "
      "one, name {} in {}",
      shown(column.name), shown(series->name), option("series", series->name), shown(column.name),
      option("ignore"));
}

void note_gaps(const Table& table, const Timeline& timeline, Notes& notes) {
  std::vector<std::pair<double, int64_t>> steps;  // each with the position that it leads to
  for (const auto& [first, end] : timeline.series)
    for (int64_t at = first + 1; at < end; ++at)
      steps.emplace_back(timeline.times[at] - timeline.times[at - 1], at);
  if (steps.empty()) return;
  auto sorted = steps;
  const auto median = sorted.begin() + (std::ssize(sorted) - 1) / 2;
  std::ranges::nth_element(sorted, median);
  std::erase_if(steps, [&](const auto& step) { return step.first <= 1.5 * median->first; });
  if (steps.empty()) return;
  const auto line = [&](int64_t position) { return table.lines[timeline.order[position]]; };
  notes.push_back(fmt::format("{} in time, the first between lines {} and {}; windows run across them",
                              counted(std::ssize(steps), "gap"), line(steps[0].second - 1),
                              line(steps[0].second)));
}

Values read_times(const Table& table, const Feature& time) {
  Notes unused;
  Values times = read_feature(table, time, unused);
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (std::isnan(times[row]))
      refuse_cell(table, table.column(time.name), row, "gives no time, and every row of a series needs one");
  }
  return times;
}

}  // namespace

// The first column of dates. Those that are ignored as inputs, and then mere numbers, count if no other does.
Feature find_time(const Table& table, const DataOptions& options) {
  const Roles roles(table, options);
  for (bool in_words : {true, false}) {
    for (bool ignored : {false, true}) {
      for (const Column& column : table.columns) {
        if (is_listed(column, roles.ignore) != ignored || is_listed(column, roles.targets) ||
            holds_numbers(column) == in_words)
          continue;
        const std::optional<Feature> date = find_dates(table, column);
        if (date && date->date_format != clock_format) return *date;
      }
    }
  }
  for (const Column& column : table.columns) {
    if (!is_listed(column, roles.targets) && counts_time(table, column, options))
      return {.name = column.name};
  }
  for (const Column& column : table.columns) {
    if (options.series.empty() && !is_listed(column, roles.targets) && !is_listed(column, roles.ignore))
      refuse_mixed_series(table, column);
  }
  return {};
}

Timeline::Timeline(const Table& table, const Encoding& encoding, Notes& notes)
    : order(count_up(0, table.rows())) {
  const bool is_timed = !encoding.time.name.empty();
  const Column* names = encoding.series.empty() ? nullptr : &table.column(encoding.series);
  const Values series_of = series_of_rows(table, names);
  if (const auto unnamed = std::ranges::find(series_of, -1); unnamed != series_of.end())
    refuse_cell(table, *names, unnamed - series_of.begin(), "names no series, and every row needs one");
  const Values time_of = is_timed ? read_times(table, encoding.time) : Values(order.begin(), order.end());
  const auto place = [&](int64_t row) { return std::pair(series_of[row], time_of[row]); };
  if (!is_timed) {
    notes.emplace_back("found no column of dates, so the rows are taken as oldest first");
  } else if (names == nullptr && !std::ranges::is_sorted(time_of)) {
    notes.push_back(fmt::format("put the rows in the order of {}", shown(encoding.time.name)));
  }
  std::ranges::stable_sort(order, {}, place);
  if (const auto same = std::ranges::adjacent_find(order, {}, place); same != order.end()) {
    const Column* likely = names == nullptr ? find_series_column(table, time_of) : nullptr;
    refuse_cell(table, table.column(encoding.time.name), same[1],
                fmt::format("is a repeated time, also on line {}; a series has one row for each time, and {} "
                            "tells several apart",
                            table.lines[*same], option("series", likely ? likely->name : "")));
  }
  for (int64_t at = 0; at < table.rows(); ++at) {
    if (at == 0 || series_of[order[at]] != series_of[order[at - 1]]) series.push_back({at, at});
    ++series.back().end;
  }
  if (!is_timed) return;
  times = in_order(time_of);
  note_gaps(table, *this, notes);
}

Values Timeline::in_order(const Values& by_row) const {
  Values values(order.size());
  std::ranges::transform(order, values.begin(), [&](int64_t row) { return by_row[row]; });
  return values;
}

int64_t Timeline::series_at(int64_t position) const {
  return std::ranges::upper_bound(series, position, {}, &Stretch::end) - series.begin();
}

void fill_gaps(std::span<double> values) {
  const auto first = std::ranges::find_if(values, [](double value) { return !std::isnan(value); });
  double latest = first == values.end() ? NAN : *first;
  for (double& value : values) latest = value = std::isnan(value) ? latest : value;
}

}  // namespace xtape::data
