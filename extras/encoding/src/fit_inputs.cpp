// What becomes of each column that is not a target.
#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include <xtape/check.hpp>
#include <xtape/detail/cells.hpp>
#include <xtape/detail/text.hpp>

#include "columns.hpp"
#include "features.hpp"
#include "scales.hpp"

namespace xtape::data {
namespace {

/// 0.1 and 0.10000001: one number that has been through float32. Fine measurements have more values.
bool is_float_rounding(const Moments& moments, const Values& values) {
  constexpr size_t most_roundings = 4;
  return moments.is_constant(FLT_EPSILON) && count_distinct(values, most_roundings + 1) <= most_roundings;
}

Choice fit_number(Feature blank, const Values& values, Dataset::Rows train) {
  const Moments moments = moments_of(values, train, fence_around(values, train));
  const auto is_missing = [&](int64_t row) { return std::isnan(values[row]); };
  const int64_t missing = moments.count() == std::ssize(train) ? 0 : std::ranges::count_if(train, is_missing);
  if (moments.count() == 0) return left_out("empty");
  const double epsilon = is_float_rounding(moments, values) ? FLT_EPSILON : DBL_EPSILON;
  if (moments.count() == std::ssize(train) && moments.is_constant(epsilon)) return left_out("constant");
  Feature feature = moments.feature(blank.name, epsilon);
  feature.type = blank.type, feature.date_format = std::move(blank.date_format),
  feature.first_year = blank.first_year;
  feature.indicator = missing > 0;
  return {feature, "a number" + missing_note(missing), {feature.mean, feature.scale}};
}

/// Whether two of the days differ by less than `period`.
bool has_step_below(double period, const Values& days, Dataset::Rows rows) {
  std::set<double> seen;
  return std::ranges::any_of(rows, [&](int64_t row) {
    if (std::isnan(days[row])) return false;
    const auto day = seen.insert(days[row]).first, next = std::next(day);
    return (day != seen.begin() && *day - *std::prev(day) < period) ||
           (next != seen.end() && *next - *day < period);
  });
}

/// A season counts if the dates span it more than once, and fall at several points within one of its turns.
Choice fit_date(const Table& table, const Feature& date, Dataset::Rows train) {
  const Values days = read_dates(table, date);
  Choice choice = fit_number(date, days, train);
  if (!choice.feature) return choice;
  const Fence span{choice.feature->least, choice.feature->most};
  choice.note =
      fmt::format("a {} ({}): a trend", date.date_format == clock_format ? "time" : "date", date.date_format);
  const std::pair<double, const char*> seasons[] = {{365.2425, "year"}, {7, "week"}, {1, "day"}};
  for (const auto& [length, name] : seasons) {
    const double period = length;
    const auto is_off_beat = [&](int64_t row) {
      return span.holds(days[row]) && std::abs(std::remainder(days[row] - span.least, period)) > period / 20;
    };
    const bool recurs =
        span.most - span.least >= 1.25 * period || (period == 1 && span.least >= 0 && span.most < 1);
    if (!recurs || std::ranges::none_of(train, is_off_beat) || !has_step_below(period, days, train)) continue;
    choice.feature->periods.push_back(period);
    choice.note += fmt::format(", the time of {}", name);
  }
  return choice;
}

/// 0, 1, 2 … or 1, 2, 3 …, or the same upside down.
bool counts_rows(const Values& values) {
  if (values.size() < 3) return false;
  const double step = values[1] - values[0], least = std::min(values.front(), values.back());
  return (least == 0 || least == 1) && std::abs(step) == 1 &&
         std::ranges::adjacent_find(values, [&](double a, double b) { return b - a != step; }) ==
             values.end();
}

/// Comparing the spellings of a million names would only confirm this, and slowly.
bool is_plainly_distinct(const Column& column) {
  Values numbers;
  for (int64_t row = 0; row < std::ssize(column.forms); ++row) {
    if (column.is_number(row)) numbers.push_back(column.values[row]);
  }
  std::ranges::sort(numbers);
  const size_t distinct =
      column.words.size() + (std::unique(numbers.begin(), numbers.end()) - numbers.begin());
  return distinct > max_categories && 4 * distinct > 3 * column.forms.size();
}

struct Chooser {
  const Table& table;
  const DataOptions& options;
  const std::vector<Values>& targets;
  Dataset::Rows train;
  Notes& notes;
  Roles roles{table, options};

  Choice as_categories(const Column& column) const {
    const bool is_declared = is_listed(column, roles.categorical);
    const auto objecting = [](std::string_view why) {
      return left_out(fmt::format("{} ({} keeps it)", why, option("categorical")));
    };
    if (!is_declared && is_plainly_distinct(column)) return objecting("its values are mostly distinct");
    if (!column.keeps_spellings) return objecting("it holds thousands of codes");
    const Categories categories = read_categories(table, column, is_declared);
    if (const std::string why = is_declared ? "" : objection_to(categories, targets, train); !why.empty())
      return objecting(why);
    accept(table, categories, notes);
    return fit_category(column, categories, train);
  }

  Choice as_numbers(const Column& column) const {
    const Values values = read_numbers(table, column);
    // Days 1 to 365 are more than a count, unless a window shows their order anyway; and so is a lone x.
    const bool is_alone = table.columns.size() <= roles.targets.size() + roles.ignore.size() + 1;
    const bool may_matter =
        options.window == 0 && (is_named_as_time(column.name) || (is_alone && !is_named_as_id(column.name)));
    if (counts_rows(values) && !may_matter)
      return left_out(fmt::format("a row counter ({} keeps it)", option("numeric")));
    if (holds_long_codes(column) || (is_named_as_id(column.name) && !has_fractions(column)))
      return as_categories(column);
    return fit_number({.name = column.name}, values, train);
  }

  Choice input(const Column& column) const {
    const bool ignore = is_listed(column, roles.ignore), numeric = is_listed(column, roles.numeric),
               categorical = is_listed(column, roles.categorical);
    if (ignore + numeric + categorical > 1) {
      fail(ErrorCode::constraint, "prepare", "{} is in more than one of {}, {} and {}", shown(column.name),
           option("ignore"), option("numeric"), option("categorical"));
    }
    if (ignore) return left_out("as asked");
    if (is_listed(column, roles.bookkeeping)) return left_out("since it groups or weighs the rows");
    if (!options.series.empty() && &column == &table.column(options.series))
      return fit_category(column, read_categories(table, column, true), train);
    if (numeric) return fit_number({.name = column.name}, read_numbers(table, column), train);
    if (categorical) return as_categories(column);
    if (const std::optional<Feature> date = find_dates(table, column)) return fit_date(table, *date, train);
    const bool mixes_codes =
        is_named_as_id(column.name) && take_census(column).words > 0 && !has_fractions(column);
    return holds_numbers(column) && !mixes_codes ? as_numbers(column) : as_categories(column);
  }

  /// In a series, a target's past is an input.
  Choice past_target(const Column& column, bool classifies) const {
    if (classifies)
      return fit_category(column, read_categories(table, column, is_listed(column, roles.categorical)),
                          train);
    const size_t place = std::ranges::find(roles.targets, &column) - roles.targets.begin();
    Feature past = moments_of(targets[place], train).feature(column.name);  // on the target's own scale
    past.clipped = false;
    if (past.least == past.most && targets.size() == 1) return left_out("constant");
    return {past, "", {-HUGE_VAL, static_cast<double>(place)}};
  }
};

/// Lays the inputs out by what they hold, so that neither the order nor the names of the columns matter.
/// A series' targets come first, and then its time.
void set_order(std::vector<Choice>& chosen) {
  std::vector<std::tuple<std::vector<double>, std::string, size_t>> sorted;
  sorted.reserve(chosen.size());
  for (size_t i = 0; i < chosen.size(); ++i)
    sorted.emplace_back(chosen[i].signature, name_key(chosen[i].feature->name), i);
  std::ranges::sort(sorted);
  for (int64_t order = 0; order < std::ssize(sorted); ++order)
    chosen[std::get<size_t>(sorted[order])].feature->order = order;
}

}  // namespace

Choice left_out(std::string_view why) { return {{}, fmt::format("left out, {}", why)}; }

std::string missing_note(int64_t count) {
  return count == 0 ? "" : fmt::format(", missing in {}", counted(count, "training row"));
}

Roles::Roles(const Table& table, const DataOptions& options)
    : targets(table.columns_in(options.targets)),
      ignore(table.columns_in(options.ignore)),
      numeric(table.columns_in(options.numeric)),
      categorical(table.columns_in(options.categorical)),
      known(table.columns_in(options.known)) {
  for (const std::string& name : {options.group, options.weight})
    if (!name.empty()) bookkeeping.push_back(&table.column(name));
  for (const Columns* columns : {&bookkeeping, &known}) {
    for (const Column* column : *columns)
      require(!is_listed(*column, targets), "prepare", "{} is a target, so it cannot be in {}, {} or {}",
              shown(column->name), option("group"), option("weight"), option("known"));
  }
}

void fit_inputs(const Table& table, const DataOptions& options, const std::vector<Values>& targets,
                Dataset::Rows train, Encoding& encoding, Notes& notes) {
  const Chooser chooser{table, options, targets, train, notes};
  std::vector<Choice> chosen;
  std::string first_note;
  for (const Column& column : table.columns) {
    encoding.columns.push_back(column.name);
    Choice choice;
    if (!is_listed(column, chooser.roles.targets)) {
      choice = chooser.input(column);
      notes.push_back(fmt::format("{}: {}", shown(column.name), choice.note));
      if (first_note.empty()) first_note = notes.back();
    } else if (options.window > 0) {
      choice = chooser.past_target(column, encoding.classifies());
    }
    if (choice.feature && !column.name.empty() && column.name == encoding.time.name)
      choice.signature = {-HUGE_VAL, HUGE_VAL};
    if (choice.feature) chosen.push_back(choice);
    // Each copy of a known column shows one window's worth of its future.
    const bool is_known = choice.feature && is_listed(column, chooser.roles.known);
    for (int64_t lead = is_known ? options.horizon : 0; lead > 0; lead -= options.window) {
      chosen.push_back(choice);
      chosen.back().feature->lead = lead;
    }
    if (encoding.decimal == 0) encoding.decimal = column.decimal;
  }
  set_order(chosen);
  for (Choice& choice : chosen) encoding.inputs.push_back(std::move(*choice.feature));
  encoding.had_header = table.has_header;
  encoding.separator = table.options.separator;
  if (encoding.inputs.empty()) {
    fail(ErrorCode::data, table.source, "no column is left to learn from; {}",
         first_note.empty() ? "for a series that varies, give " + option("window")
                            : "the first is " + first_note);
  }
  const std::string& format = table.options.date_format;
  const auto uses_format = [&](const Feature& feature) { return feature.date_format == format; };
  if (!format.empty() && !uses_format(encoding.time) && std::ranges::none_of(encoding.inputs, uses_format)) {
    fail(ErrorCode::data, table.source, "no input column has dates that fit {}",
         option("date_format", format));
  }
}

}  // namespace xtape::data
