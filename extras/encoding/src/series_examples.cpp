// Windows of a time series as examples. A window's origin is the position of its last row.
#include <algorithm>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/detail/text.hpp>
#include <xtape/files.hpp>
#include <xtape/ops.hpp>

#include "encoded_rows.hpp"
#include "features.hpp"
#include "scales.hpp"
#include "timeline.hpp"

namespace xtape::data {
namespace {

/// A column's values as the feature sees them, for each row: without gaps, or from rows to come.
Values seen_by(const Feature& feature, Values by_row, const Timeline& timeline) {
  if (feature.clipped && feature.lead == 0) return by_row;
  Values values = timeline.in_order(by_row);
  for (const auto& [first, end] : timeline.series) {
    if (!feature.clipped) fill_gaps(std::span(values).subspan(first, end - first));
    for (int64_t at = first; at < end; ++at)
      by_row[timeline.order[at]] = at + feature.lead < end ? values[at + feature.lead] : NAN;
  }
  return by_row;
}

struct Series {
  /// `targets` are the past as training sees it, without its wild values. For predictions there are none.
  Series(const Table& table, const Encoding& encoding, Timeline line, const std::vector<Values>& targets,
         DType dtype, Notes& notes, bool is_fitted_here)
      : timeline(std::move(line)),
        window(encoding.input[1]),
        encoded(
            encoding.inputs, table.rows(),
            [&, values = Values()](size_t i) mutable -> const Values& {
              const Feature& input = encoding.inputs[i];
              Notes repeated;
              values = read_feature(table, input, input.lead > 0 ? repeated : notes, is_fitted_here);
              for (size_t t = 0; t < targets.size(); ++t)
                if (!input.clipped && encoding.targets[t].name == input.name) values = targets[t];
              return values = seen_by(input, std::move(values), timeline);
            },
            dtype) {}

  /// For each origin, the rows at `count` positions from `shift` after it.
  Indices rows_around(Dataset::Rows origins, int64_t shift, int64_t count) const {
    Indices rows;
    rows.reserve(origins.size() * count);
    for (const int64_t origin : origins)
      for (int64_t i = 0; i < count; ++i)
        rows.push_back(timeline.order[std::max<int64_t>(origin + shift + i, 0)]);
    return rows;
  }
  /// For each origin and each step ahead, the latest row that is a whole number of seasons before that step.
  Indices rows_seasons_back(Dataset::Rows origins, int64_t season, int64_t horizon) const {
    Indices rows;
    for (const int64_t origin : origins) {
      const int64_t first = timeline.series[timeline.series_at(origin)].first;
      for (int64_t step = 0; step < horizon; ++step) {
        const int64_t position = origin + 1 + step % season - season;
        rows.push_back(timeline.order[position < first ? origin : position]);
      }
    }
    return rows;
  }
  Tensor windows(Dataset::Rows origins) const {
    const Tensor rows = encoded.gather(rows_around(origins, 1 - window, window));
    return reshape(rows, {origins.size(), window, rows.shape().back()});
  }

  Timeline timeline;
  int64_t window;
  EncodedRows encoded;
};

/// Adds the origins from `first` on whose targets all count and come before position `end`.
void add_origins(const std::vector<bool>& counts, int64_t first, int64_t end, int64_t horizon,
                 Indices& origins) {
  for (int64_t last = first + 1, run = 0; last < end; ++last) {
    run = counts[last] ? run + 1 : 0;
    if (run >= horizon) origins.push_back(last - horizon);
  }
}

/// Whether a series drifts: by Dickey and Fuller's test on the means of its windows, or by its two halves.
bool wanders(std::span<const double> values, int64_t window) {
  constexpr double critical = -14;   // a random walk passes it once in twenty
  constexpr double far_apart = 0.5;  // deviations
  const auto count = std::ssize(values) / window;
  if (count < 2) return true;
  const Tensor all(values.first(count * window), {count, window});
  const Tensor means = mean(all, 1) - mean(all), earlier = slice(means, 0, 0, count - 1);
  const double pull = (sum(earlier * (slice(means, 0, 1, count) - earlier)) / sum(earlier * earlier)).item();
  const double shift = (mean(slice(means, 0, 0, count / 2)) - mean(slice(means, 0, count / 2, count))).item();
  return !(count * pull < critical && std::abs(shift) < far_apart * sqrt(var(all)).item());
}

/// Neighbouring windows are nearly copies, so runs of them form the groups: a few for each fold.
Tensor groups_along(const Split& origins, int64_t positions, int64_t span) {
  constexpr int64_t least_groups = 10, longest_in_spans = 4;
  const int64_t length =
      std::clamp(std::ssize(origins.train) / least_groups, int64_t{1}, longest_in_spans * span);
  Indices groups(positions);
  int64_t place = 0;
  for (const Indices* part : {&origins.train, &origins.valid})
    for (const int64_t origin : *part) groups[origin] = place++ / length;
  return {groups, {positions}};
}

Dataset examples_of(const std::shared_ptr<const Series>& series, const LabelledTable& read,
                    const Split& origins, const Encoding& encoding, DType dtype) {
  const Timeline& timeline = series->timeline;
  const int64_t count = read.table.rows(), horizon = encoding.horizon;
  const auto of_next_row = [&](Values values) {
    std::shift_left(values.begin(), values.end(), 1);
    return Tensor(values, {count});
  };
  Indices numbers = count_up(0, count);
  for (int64_t& number : numbers) number = timeline.series_at(number);
  const Batch each{.others = {{"group", groups_along(origins, count, series->window + horizon)},
                              {"series", Tensor(numbers, {count})},
                              {"time", timeline.times.empty() ? arange(2, count + 2, DType::float64)
                                                              : of_next_row(timeline.times)}}};
  std::vector<Values> filled;
  filled.reserve(read.targets.size());
  for (const Values& target : read.targets) filled.push_back(seen_by({.clipped = false}, target, timeline));
  const Tensor y = encode_targets(read.targets, encoding, dtype),
               past = encode_targets(filled, encoding, dtype);

  const auto gather = [=, season = encoding.season](Dataset::Rows asked) {
    Batch batch = each.take(asked);
    batch.x = series->windows(asked);
    batch.y = take_rows(y, series->rows_around(asked, 1, horizon));
    if (y.rank() == 1) return batch;
    batch.y = reshape(batch.y, {asked.size(), horizon * y.shape()[1]});
    const auto repeating = [&](int64_t rows) {
      return reshape(take_rows(past, series->rows_seasons_back(asked, rows, horizon)), batch.y.shape());
    };
    batch.others["last value"] = repeating(1);
    if (season > 0) batch.others["last season"] = repeating(season);
    return batch;
  };
  const Dataset all(count, gather, [series, y] {
    return checksum_of(
        y.bytes(), checksum_of(std::as_bytes(std::span(series->timeline.order)), series->encoded.checksum()));
  });
  return read.weights.empty() ? all
                              : all.with("weight", of_next_row(timeline.in_order(read.weights)).to(dtype));
}

}  // namespace

Prepared prepare_series(const Request& request) {
  const DataOptions& options = request.options;
  require(options.group.empty(), option("group"), "a series is split by time; for several series give {}",
          option("series"));
  Prepared out;
  Encoding& encoding = out.encoding;
  const LabelledTable read = read_labelled_table(request, out);
  const Table& table = read.table;
  const bool fits = request.given == nullptr;
  if (fits) {
    encoding.kind = DataKind::series;
    encoding.horizon = options.horizon;
    encoding.time = find_time(table, options);
  }
  const int64_t window = fits ? options.window : encoding.input[1], horizon = encoding.horizon;
  Timeline timeline(table, encoding, out.notes);

  std::vector<bool> counts;
  for (const int64_t row : timeline.order) {
    counts.push_back((read.weights.empty() || read.weights[row] > 0) &&
                     std::ranges::none_of(read.targets, [&](const Values& v) { return std::isnan(v[row]); }));
  }
  Split origins;
  Indices past_rows;
  for (const auto& [first, end] : timeline.series) {
    const int64_t cut = end - valid_count(end - first, request.valid_fraction), full = first + window - 1;
    add_origins(counts, full, cut, horizon, origins.train);
    add_origins(counts, std::max(cut - 1, full), end, horizon, origins.valid);
    past_rows.insert(past_rows.end(), timeline.order.begin() + first, timeline.order.begin() + cut);
  }
  if (origins.train.empty()) {
    fail(ErrorCode::data, table.source, "{}{} are too few, or lack too many targets, for {} and {}",
         counted(std::ssize(past_rows), request.for_training ? "training row" : "row"),
         timeline.series.size() > 1 ? fmt::format(" in {} series", timeline.series.size()) : "",
         option("window", std::to_string(window)), option("horizon", std::to_string(horizon)));
  }
  const auto is_short = [&](const Stretch& one) { return one.end - one.first < window + horizon; };
  if (const int64_t count = std::ranges::count_if(timeline.series, is_short); count > 0)
    out.notes.push_back(fmt::format("{} of the series give no example, since each needs {}", count,
                                    counted(window + horizon, "row")));
  if (fits) {
    fit_targets(read.targets, past_rows, encoding);
    fit_inputs(table, options, read.targets, past_rows, encoding, out.notes);
    encoding.input = {-1, window, input_offsets(encoding.inputs).back()};
    encoding.output = {
        -1, encoding.classifies() ? std::ssize(encoding.classes) : horizon * std::ssize(read.targets)};
  }
  out.wanders = timeline.series.size() > 1;
  for (const Values& target : read.targets) {
    Values past = timeline.in_order(target);
    past.resize(std::min<size_t>(timeline.series[0].end, past_rows.size()));
    fill_gaps(past);
    out.wanders |= wanders(past, window);
    if (fits && &target == read.targets.data()) fit_calendar(timeline, past, encoding);
  }

  const auto series = std::make_shared<const Series>(table, encoding, std::move(timeline), read.targets,
                                                     options.dtype, out.notes, fits);
  const Dataset all = examples_of(series, read, origins, encoding, options.dtype);
  out.train = all.subset(std::move(origins.train));
  out.valid = all.subset(std::move(origins.valid));
  return out;
}

Queries series_queries(const Table& table, const Encoding& encoding, DType dtype, Notes& notes) {
  check_twin_names(table, encoding, encoding.inputs);
  const auto series = std::make_shared<const Series>(table, encoding, Timeline(table, encoding, notes),
                                                     std::vector<Values>(), dtype, notes, false);
  const int64_t lead = std::ranges::max(encoding.inputs, {}, &Feature::lead).lead;
  Indices position(table.rows()), unanswered;
  for (const auto& [first, end] : series->timeline.series) {
    for (int64_t at = first; at < end; ++at) {
      position[series->timeline.order[at]] = at;
      if (at - first < series->window - 1 || at + lead >= end)
        unanswered.push_back(series->timeline.order[at]);
    }
  }
  std::ranges::sort(unanswered);
  if (lead > 0) {
    notes.push_back(
        fmt::format("a forecast needs the known inputs of the next {}: to forecast past the end, add rows "
                    "that hold them and no target",
                    counted(lead, "row")));
  }
  const Dataset by_position(table.rows(),
                            [series](Dataset::Rows origins) { return Batch{series->windows(origins)}; });
  Queries queries{by_position.subset(position), std::move(unanswered)};
  if (series->timeline.times.empty() || encoding.step == 0) return queries;
  queries.time_after = [series, position = std::move(position), &encoding](int64_t row, int64_t steps) {
    const Timeline& timeline = series->timeline;
    const int64_t wanted = position[row] + steps;
    const int64_t known = std::min(wanted, timeline.series[timeline.series_at(position[row])].end - 1);
    return known == wanted ? timeline.times[known]
                           : time_ahead(timeline.times[known], wanted - known, encoding);
  };
  return queries;
}

}  // namespace xtape::data
