// Which format a column of dates has: decided by all of its cells, never by one.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <set>

#include <xtape/check.hpp>
#include <xtape/detail/cells.hpp>
#include <xtape/detail/text.hpp>

#include "columns.hpp"

namespace xtape::data {
namespace {

struct Reading {
  std::string format;
  Values days;          // NaN where the cell is missing or does not fit
  int64_t fitting = 0;  // cells that do
};

Reading read_as(const Column& column, std::string_view format, int first_year = usual_first_year) {
  Values of_word;
  for (const Column::Word& word : column.words)
    of_word.push_back(read_date(word.text, format, first_year).value_or(NAN));
  Reading reading{std::string(format), Values(column.forms.size(), NAN)};
  for (int64_t row = 0; row < std::ssize(column.forms); ++row) {
    if (column.is_word(row)) reading.days[row] = of_word[column.word_index(row)];
    if (column.is_number(row))
      reading.days[row] = read_date(column.text(row), format, first_year).value_or(NAN);
    reading.fitting += !std::isnan(reading.days[row]);
  }
  return reading;
}

/// A quick look at the first cells spares most formats a pass over the column.
bool fits_an_early_cell(const Column& column, std::string_view format) {
  for (int64_t row = 0, tried = 0; row < std::ssize(column.forms) && tried < 50; ++row) {
    if (column.is_missing(row) || is_placeholder(column.text(row))) continue;
    if (read_date(column.text(row), format)) return true;
    ++tried;
  }
  return false;
}

/// Whole numbers that go by days, weeks or months, where a spreadsheet counts the years 1970 to 2050.
bool steps_like_serial_dates(const Column& column, const Census& census) {
  constexpr double of_1970 = 25569, of_2050 = 54789;
  const Values& days = column.values;
  const auto is_outside = [&](double day) {
    return day < of_1970 || day > of_2050 || day != std::floor(day);
  };
  if (census.numbers < std::max<int64_t>(std::ssize(days), 10) || std::ranges::any_of(days, is_outside))
    return false;
  const double direction = days[1] > days[0] ? 1 : -1;
  const auto all_steps = [&](double least, double most) {
    const auto breaks = [&](double a, double b) {
      return (b - a) * direction < least || (b - a) * direction > most;
    };
    return std::ranges::adjacent_find(days, breaks) == days.end();
  };
  return all_steps(1, 4) || all_steps(7, 7) || all_steps(28, 31);  // working days skip long weekends
}

/// Numbers such as 20240131, or a spreadsheet's 45322, are dates only if their name or their steps say so.
std::span<const std::string_view> likely_formats(const Column& column, const Census& census) {
  static constexpr std::array<std::string_view, 2> of_numbers = {"%Y%m%d", serial_format};
  if (census.words > census.numbers) return date_formats();
  if (is_named_as_date(column.name) ||
      (!is_named_as_id(column.name) && steps_like_serial_dates(column, census)))
    return of_numbers;
  return {};
}

/// "" if the column holds no dates.
std::string find_date_format(const Table& table, const Column& column) {
  const Census census = take_census(column);
  // A number of the same length may be a date by chance, so among numbers every cell must fit.
  const int64_t enough =
      census.words > census.numbers ? (census.words + census.numbers) / 2 + 1 : census.numbers;
  const std::string& given = table.options.date_format;
  if (!given.empty() && fits_an_early_cell(column, given) && read_as(column, given).fitting >= enough)
    return given;

  std::vector<Reading> best;
  for (const std::string_view format : likely_formats(column, census)) {
    if (!fits_an_early_cell(column, format)) continue;
    Reading reading = read_as(column, format);
    if (!best.empty() && reading.fitting > best[0].fitting) best.clear();
    if (reading.fitting >= (best.empty() ? enough : best[0].fitting)) best.push_back(std::move(reading));
  }
  for (size_t other = 1; other < best.size(); ++other) {
    for (int64_t row = 0; row < table.rows(); ++row) {
      if (!(std::abs(best[0].days[row] - best[other].days[row]) > 0)) continue;
      refuse_cell(
          table, column, row,
          fmt::format("reads both ways, as does the whole column; give {} or {}",
                      option("date_format", best[0].format), option("date_format", best[other].format)));
    }
  }
  return best.empty() ? "" : best[0].format;
}

int year_of(double when) { return static_cast<int>(std::chrono::year_month_day(day_of(when)).year()); }

/// The hundred years around the column's dates. Two-digit years run on from the longest stretch of years that
/// the column lacks, so 55 to 96 are one span; its end falls before 2050.
int first_year_of(const Table& table, const Column& column, const std::string& format) {
  constexpr int century = 100, latest_end = 2049, telling_gap = 5;
  std::set<int> years;
  for (const Column::Word& word : column.words) {
    if (const std::optional<double> day = read_date(word.text, format)) years.insert(year_of(*day));
    if (!years.empty() && !has_two_digit_year(format)) return *years.begin() - century / 2;
  }
  if (years.empty()) return usual_first_year;
  int gap = 0, end = 0;
  for (int before = *years.rbegin() - century; const int year : years) {
    if (year - before > gap) gap = year - before, end = before;
    before = year;
  }
  if (gap < telling_gap) {
    fail(ErrorCode::data, table.source,
         "column {}: its two-digit years fill a whole century, so nothing shows where it starts; write them "
         "with four digits",
         shown(column.name));
  }
  return latest_end - (latest_end + century - end) % century + (gap + 1) / 2 - century;
}

}  // namespace

std::optional<Feature> find_dates(const Table& table, const Column& column) {
  const std::string format = find_date_format(table, column);
  if (format.empty()) return {};
  return Feature{.name = column.name,
                 .type = Feature::Type::date,
                 .date_format = format,
                 .first_year = first_year_of(table, column, format)};
}

Values read_dates(const Table& table, const Feature& date) {
  const Column& column = table.column(date.name);
  const std::string& format = date.date_format;
  const Census census = take_census(column);
  const auto is_whole = [&](const Reading& reading) {
    return reading.fitting == census.numbers + census.words;
  };
  const std::string& given = table.options.date_format;
  Reading reading = read_as(column, given.empty() ? format : given, date.first_year);
  if (!is_whole(reading) && !given.empty()) reading = read_as(column, format, date.first_year);
  if (!is_whole(reading)) {  // a file may spell its dates in another way than the training file did
    if (const std::string other = find_date_format(table, column); !other.empty())
      reading = read_as(column, other, date.first_year);
  }
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (!std::isnan(reading.days[row]) || column.is_missing(row) || is_placeholder(column.text(row)))
      continue;
    refuse_cell(
        table, column, row,
        fmt::format(
            "is not a date of the form {}; mend the cell, give {}, or train with the column in {} or {}",
            reading.format, option("date_format"), option("categorical"), option("ignore")));
  }
  return std::move(reading.days);
}

}  // namespace xtape::data
