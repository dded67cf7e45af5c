// Windows of a time series as examples. A position is a row's place in the order of time.
#include <algorithm>

#include <xtape/check.hpp>
#include <xtape/files.hpp>
#include <xtape/ops.hpp>

#include "cells.hpp"
#include "encoded_rows.hpp"
#include "features.hpp"
#include "kinds.hpp"
#include "messages.hpp"
#include "names.hpp"

namespace xtape::data {
namespace {

/// A year or a step number tells the order if its name says so and it only ever rises, or only falls.
bool counts_time(const Table& table, const Column& column) {
  if (!is_named_as_time(column.name) || take_census(column).numbers < table.rows()) return false;
  const Values values = read_numbers(table, column);
  return std::adjacent_find(values.begin(), values.end(), std::greater_equal()) == values.end() ||
         std::adjacent_find(values.begin(), values.end(), std::less_equal()) == values.end();
}

/// The first column of dates. Those that are ignored as inputs, and then mere numbers, count if no other
/// does.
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
    if (!is_listed(column, roles.targets) && counts_time(table, column)) return {.name = column.name};
  }
  return {};
}

void note_gaps(const Table& table, const Values& times, const Indices& order, Notes& notes) {
  Values steps;
  for (size_t i = 1; i < order.size(); ++i) steps.push_back(times[order[i]] - times[order[i - 1]]);
  if (steps.empty()) return;
  Values sorted = steps;
  const auto median = sorted.begin() + (std::ssize(sorted) - 1) / 2;
  std::nth_element(sorted.begin(), median, sorted.end());
  const auto is_gap = [&](double step) { return step > 1.5 * *median; };
  if (const int64_t gaps = std::count_if(steps.begin(), steps.end(), is_gap); gaps > 0) {
    const int64_t first = std::find_if(steps.begin(), steps.end(), is_gap) - steps.begin();
    notes.push_back(fmt::format("{} in time, the first between lines {} and {}; windows run across them",
                                counted(gaps, "gap"), table.lines[order[first]],
                                table.lines[order[first + 1]]));
  }
}

/// The row at each position.
Indices order_in_time(const Table& table, const Feature& time, Notes& notes) {
  Indices order = count_up(0, table.rows());
  if (time.name.empty()) {
    notes.emplace_back("found no column of dates, so the rows are taken as oldest first");
    return order;
  }
  const Column& column = table.column(time.name);
  Notes unused;
  const Values times = read_feature(table, time, unused);
  for (int64_t row : order) {
    if (std::isnan(times[row]))
      refuse_cell(table, column, row, "gives no time, and every row of a series needs one");
  }
  const auto earlier = [&](int64_t a, int64_t b) { return times[a] < times[b]; };
  if (!std::is_sorted(order.begin(), order.end(), earlier)) {
    std::stable_sort(order.begin(), order.end(), earlier);
    notes.push_back(fmt::format("put the rows in the order of {}", shown(column.name)));
  }
  if (const auto same = std::adjacent_find(order.begin(), order.end(), std::not_fn(earlier));
      same != order.end()) {
    refuse_cell(table, column, same[1],
                fmt::format("is a repeated time, also on line {}; a series has one row for each time",
                            table.lines[*same]));
  }
  note_gaps(table, times, order, notes);
  return order;
}

struct Series {
  EncodedRows encoded;
  Indices order;
  int64_t window;

  /// For each position, the rows at `count` positions from `shift` after it.
  Indices rows_around(Dataset::Rows positions, int64_t shift, int64_t count) const {
    Indices rows;
    rows.reserve(positions.size() * count);
    for (int64_t position : positions) {
      for (int64_t i = 0; i < count; ++i) rows.push_back(order[std::max<int64_t>(position + shift + i, 0)]);
    }
    return rows;
  }
  /// The windows that end at these positions.
  Tensor windows(Dataset::Rows origins) const {
    const Tensor rows = encoded.gather(rows_around(origins, 1 - window, window));
    return reshape(rows, {origins.size(), window, rows.shape().back()});
  }
};

/// For each position, the latest row up to it that had its targets.
Indices latest_known(Indices order, const std::vector<bool>& known) {
  for (size_t i = 1; i < order.size(); ++i) {
    if (!known[i]) order[i] = order[i - 1];
  }
  return order;
}

/// The origins from `first` on whose targets are all known and come before position `end`.
Indices usable_origins(const std::vector<bool>& known, int64_t first, int64_t end, int64_t horizon) {
  Indices origins;
  for (int64_t last = first + 1, run = 0; last < end; ++last) {
    run = known[last] ? run + 1 : 0;
    if (run >= horizon) origins.push_back(last - horizon);
  }
  return origins;
}

}  // namespace

Prepared prepare_series(const Request& request) {
  const DataOptions& options = request.options;
  Prepared out;
  Encoding& encoding = out.encoding;
  const LabelledTable read = read_labelled_table(request, out);
  const Table& table = read.table;
  const std::vector<Values>& targets = read.targets;
  const bool fits = request.given == nullptr;
  if (fits)
    encoding.kind = DataKind::series, encoding.horizon = options.horizon,
    encoding.time = find_time(table, options);
  const int64_t window = fits ? options.window : encoding.input[1], horizon = encoding.horizon;
  const Indices order = order_in_time(table, encoding.time, out.notes);
  const int64_t end = table.rows(), cut = end - valid_count(end, request.valid_fraction);

  std::vector<bool> known;
  for (int64_t row : order) {
    known.push_back(
        std::none_of(targets.begin(), targets.end(), [&](const Values& v) { return std::isnan(v[row]); }));
  }
  Indices train = usable_origins(known, window - 1, cut, horizon);
  if (train.empty()) {
    fail(ErrorCode::data, table.source, "{} are too few, or lack too many targets, for {} and {}",
         counted(cut, request.for_training ? "training row" : "row"),
         option("window", std::to_string(window)), option("horizon", std::to_string(horizon)));
  }
  if (fits) {
    const Dataset::Rows past = std::span(order).first(cut);
    fit_targets(targets, past, encoding);
    fit_inputs(table, options, targets, past, encoding, out.notes);
    encoding.input = {-1, window, input_offsets(encoding.inputs).back()};
    encoding.output = {-1,
                       encoding.classifies() ? std::ssize(encoding.classes) : horizon * std::ssize(targets)};
  }

  const auto series = std::make_shared<const Series>(
      Series{{encoding, table, options.dtype, out.notes, fits}, order, window});
  const Tensor y = encode_targets(targets, encoding, options.dtype);
  const Tensor latest = take_rows(y, latest_known(order, known));
  const auto gather = [series, y, latest, horizon](Dataset::Rows origins) {
    const Tensor future = take_rows(y, series->rows_around(origins, 1, horizon));
    if (y.rank() == 1) return Batch{series->windows(origins), future};
    const Tensor repeated = concat(std::vector(horizon, take_rows(latest, origins)), 1);
    return Batch{series->windows(origins), reshape(future, repeated.shape()), {}, {{last_value, repeated}}};
  };
  const Dataset all(end, gather, [series, y] {
    return checksum_of(y.bytes(),
                       checksum_of(std::as_bytes(std::span(series->order)), series->encoded.checksum()));
  });
  out.train = all.subset(std::move(train));
  out.valid = all.subset(usable_origins(known, cut - 1, end, horizon));
  return out;
}

Queries series_queries(const Table& table, const Encoding& encoding, DType dtype, Notes& notes) {
  check_twin_names(table, encoding, encoding.inputs);
  const auto series = std::make_shared<const Series>(Series{
      {encoding, table, dtype, notes, false}, order_in_time(table, encoding.time, notes), encoding.input[1]});
  Indices position(table.rows());
  for (int64_t i = 0; i < table.rows(); ++i) position[series->order[i]] = i;
  Indices early(series->order.begin(), series->order.begin() + std::min(series->window - 1, table.rows()));
  std::sort(early.begin(), early.end());
  const Dataset by_position(table.rows(),
                            [series](Dataset::Rows origins) { return Batch{series->windows(origins)}; });
  return {by_position.subset(std::move(position)), std::move(early)};
}

}  // namespace xtape::data
