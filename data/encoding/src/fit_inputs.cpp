#include <algorithm>
#include <numeric>
#include <optional>

#include <xtape/check.hpp>

#include "features.hpp"
#include "unicode.hpp"

namespace xtape::data {
namespace {

/// What was made of a column, and how to tell the user.
struct Choice {
  std::optional<Feature> feature;
  std::string note;
};

Choice left_out(std::string_view why) { return {{}, fmt::format("left out, {}", why)}; }

std::string missing_note(int64_t count) {
  return count == 0 ? "" : fmt::format(", missing in {}", counted(count, "training row"));
}

bool is_named_as_id(const Column& column) {
  const std::vector<std::string> words = words_of_name(column.name);
  const auto says_id = [](const std::string& word) {
    return word == "id" || word == "uuid" || word == "guid";
  };
  return !words.empty() && (says_id(words.front()) || says_id(words.back())) && !has_fractions(column);
}

/// Whole numbers that go up or down by one; or, with no name, any that are all different, as an index is
/// after a filter or a shuffle.
bool counts_rows(const Column& column, Values values) {
  if (values.size() < 3 ||
      !std::all_of(values.begin(), values.end(), [](double v) { return v == std::floor(v); })) {
    return false;
  }
  if (fold(column.name).starts_with("(unnamed") || fold(column.name).starts_with("unnamed:")) {
    std::sort(values.begin(), values.end());
    return std::adjacent_find(values.begin(), values.end()) == values.end();
  }
  const double step = values[1] - values[0];
  const auto breaks = [&](double a, double b) { return b - a != step; };
  return std::abs(step) == 1 && std::adjacent_find(values.begin(), values.end(), breaks) == values.end();
}

Choice fit_number(const Column& column, const Values& values, Dataset::Rows train) {
  Moments moments;
  for (int64_t row : train) {
    if (!std::isnan(values[row])) moments.add(values[row]);
  }
  const int64_t missing = std::ssize(train) - moments.count();
  if (moments.count() == 0) return left_out("empty");
  if (moments.constant() && missing == 0) return left_out("constant");
  Feature feature = moments.feature(column.name);
  feature.indicator = missing > 0;
  return {feature, "a number" + missing_note(missing)};
}

/// A season counts if the dates span it more than once, and do not all fall at one point of it.
Choice fit_date(const Table& table, const Column& column, const std::string& format, Dataset::Rows train) {
  Values days = read_dates(table, column, format);
  Choice choice = fit_number(column, days, train);
  if (!choice.feature) return choice;
  choice.feature->type = Feature::Type::date;
  choice.feature->date_format = format;
  choice.note = fmt::format("a date ({}): a trend", format);
  double first = INFINITY, last = -INFINITY;
  for (int64_t row : train) first = std::fmin(first, days[row]), last = std::fmax(last, days[row]);
  const std::pair<double, const char*> seasons[] = {{365.2425, "year"}, {7, "week"}, {1, "day"}};
  for (const auto& [length, name] : seasons) {
    const auto is_off_beat = [&, period = length](int64_t row) {
      return std::abs(std::remainder(days[row] - first, period)) > period / 20;
    };
    if (last - first < 1.25 * length || std::none_of(train.begin(), train.end(), is_off_beat)) continue;
    choice.feature->periods.push_back(length);
    choice.note += fmt::format(", the time of {}", name);
  }
  return choice;
}

Choice fit_category(const Column& column, Dataset::Rows train, bool forced) {
  const Categories all = read_categories(column);
  std::vector<int64_t> counts(all.labels.size());
  int64_t filled = 0;
  for (int64_t row : train) {
    if (!column.is_missing(row)) ++counts[static_cast<size_t>(all.codes[row])], ++filled;
  }
  std::vector<size_t> kept;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) kept.push_back(i);
  }
  const int64_t distinct = std::ssize(kept), missing = std::ssize(train) - filled;
  if (distinct + (missing > 0) <= 1) return left_out(filled == 0 ? "empty" : "constant");
  if (!forced && 2 * distinct > filled && (distinct > 10 || (distinct == filled && filled > 3))) {
    return left_out("text that is mostly distinct (--categorical keeps it)");
  }
  Feature feature{.name = column.name, .type = Feature::Type::category, .indicator = missing > 0};
  feature.pooled = kept.size() > max_categories;
  std::stable_sort(kept.begin(), kept.end(), [&](size_t a, size_t b) { return counts[a] > counts[b]; });
  kept.resize(std::min(kept.size(), max_categories));
  std::sort(kept.begin(), kept.end());
  for (size_t i : kept) feature.categories.push_back(all.labels[i]);
  const char* pooling = feature.pooled ? ", the rarest pooled past the limit of 1,000" : "";
  return {feature, fmt::format("{} categor{}{}{}", distinct, distinct == 1 ? "y" : "ies", pooling,
                               missing_note(missing))};
}

Choice choose(const Table& table, const Column& column, const DataOptions& options, Dataset::Rows train) {
  const bool ignore = is_listed(table, column, options.ignore),
             numeric = is_listed(table, column, options.numeric),
             categorical = is_listed(table, column, options.categorical);
  require(ignore + numeric + categorical <= 1, "train",
          "{} is in more than one of --ignore, --numeric and --categorical", shown(column.name));
  if (ignore) return left_out("as asked");
  if (numeric) return fit_number(column, read_numbers(table, column), train);
  if (categorical) return fit_category(column, train, true);
  if (is_named_as_id(column)) return left_out("named as an id (--numeric or --categorical keeps it)");
  if (const std::string format = find_date_format(table, column); !format.empty()) {
    return fit_date(table, column, format, train);
  }
  if (!holds_numbers(column)) return fit_category(column, train, false);
  const Values values = read_numbers(table, column);
  if (counts_rows(column, values)) return left_out("a row counter (--numeric keeps it)");
  return fit_number(column, values, train);
}

}  // namespace

bool is_listed(const Table& table, const Column& column, const std::vector<std::string>& names) {
  return std::any_of(names.begin(), names.end(),
                     [&](const auto& name) { return &table.column(name) == &column; });
}

std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words;
  char before = ' ';
  const auto is_gap = [](char c) { return std::string_view(" _-.:#()").find(c) != std::string_view::npos; };
  for (char c : name) {
    const bool capital_follows = c >= 'A' && c <= 'Z' && before >= 'a' && before <= 'z';
    if (!is_gap(c) && (is_gap(before) || capital_follows)) words.emplace_back();
    if (!is_gap(c)) words.back() += c;
    before = c;
  }
  for (std::string& word : words) word = fold(word);
  return words;
}

void fit_inputs(const Table& table, const DataOptions& options, Dataset::Rows train, Encoding& encoding,
                Notes& notes) {
  Notes made;
  for (const Column& column : table.columns) {
    encoding.columns.push_back(column.name);
    Choice choice;
    if (!is_listed(table, column, options.targets)) {
      choice = choose(table, column, options, train);
      made.push_back(fmt::format("{}: {}", shown(column.name), choice.note));
    } else if (options.window > 0) {
      choice = encoding.classifies() ? fit_category(column, train, true)
                                     : fit_number(column, read_numbers(table, column), train);
    }
    if (choice.feature) encoding.inputs.push_back(std::move(*choice.feature));
    if (encoding.decimal == 0) encoding.decimal = column.decimal;
  }
  encoding.had_header = table.has_header;
  encoding.separator = table.options.separator;
  if (encoding.inputs.empty()) {
    fail(ErrorCode::data, table.source, "no column is left to learn from; {}",
         made.empty() ? "for a series that varies, give --window"
                      : made[0] + (made.size() > 1 ? ", and so on" : ""));
  }
  const std::string& format = table.options.date_format;
  const auto uses_format = [&](const Feature& feature) { return feature.date_format == format; };
  if (!format.empty() && std::none_of(encoding.inputs.begin(), encoding.inputs.end(), uses_format)) {
    fail(ErrorCode::data, table.source, "no input column has dates that fit --date-format {}", format);
  }
  notes.insert(notes.end(), made.begin(), made.end());
}

}  // namespace xtape::data
