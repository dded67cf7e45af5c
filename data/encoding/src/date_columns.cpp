// Which format a column of dates has: decided by all of its cells, never by one.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "cells.hpp"
#include "columns.hpp"
#include "unicode.hpp"

namespace xtape::data {
namespace {

struct Reading {
  std::string format;
  Values days;          // NaN where the cell is missing or does not fit
  int64_t fitting = 0;  // cells that do
};

Reading read_as(const Column& column, const std::string& format) {
  Values of_word;
  for (const Column::Word& word : column.words) of_word.push_back(read_date(word.text, format).value_or(NAN));
  Reading reading{format, Values(column.forms.size(), NAN)};
  for (int64_t row = 0; row < std::ssize(column.forms); ++row) {
    if (column.is_word(row)) reading.days[row] = of_word[column.word_index(row)];
    if (column.is_number(row)) reading.days[row] = read_date(column.text(row), format).value_or(NAN);
    reading.fitting += !std::isnan(reading.days[row]);
  }
  return reading;
}

/// A quick look at the first cells spares most formats a pass over the column.
bool fits_an_early_cell(const Column& column, const std::string& format) {
  for (int64_t row = 0, tried = 0; row < std::ssize(column.forms) && tried < 50; ++row) {
    if (column.is_missing(row) || is_placeholder(column.text(row))) continue;
    if (read_date(column.text(row), format)) return true;
    ++tried;
  }
  return false;
}

/// Numbers such as 20240131, or a spreadsheet's 45322, are dates only under a name that says so.
std::vector<std::string> likely_formats(const Column& column, const Census& census) {
  if (census.words > census.numbers) return date_formats();
  const std::string name = name_key(column.name);
  const bool says_date =
      name == "day" || name == "date" || name.ends_with(" date") || name.ends_with("_date");
  return says_date ? std::vector<std::string>{"%Y%m%d", std::string(serial_format)}
                   : std::vector<std::string>{};
}

}  // namespace

std::string find_date_format(const Table& table, const Column& column) {
  const Census census = take_census(column);
  // A number of the same length may be a date by chance, so among numbers every cell must fit.
  const int64_t enough =
      census.words > census.numbers ? (census.words + census.numbers) / 2 + 1 : census.numbers;
  const std::string& given = table.options.date_format;
  if (!given.empty() && fits_an_early_cell(column, given) && read_as(column, given).fitting >= enough)
    return given;

  std::vector<Reading> best;
  for (const std::string& format : likely_formats(column, census)) {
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
          fmt::format("reads both ways, as does the whole column; give --date-format {} or --date-format {}",
                      best[0].format, best[other].format));
    }
  }
  return best.empty() ? "" : best[0].format;
}

Values read_dates(const Table& table, const Column& column, const std::string& format) {
  const Census census = take_census(column);
  const auto is_whole = [&](const Reading& reading) {
    return reading.fitting == census.numbers + census.words;
  };
  const std::string& given = table.options.date_format;
  Reading reading = read_as(column, given.empty() ? format : given);
  if (!is_whole(reading) && !given.empty()) reading = read_as(column, format);
  if (!is_whole(reading)) {  // a file may spell its dates in another way than the training file did
    if (const std::string other = find_date_format(table, column); !other.empty())
      reading = read_as(column, other);
  }
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (!std::isnan(reading.days[row]) || column.is_missing(row) || is_placeholder(column.text(row)))
      continue;
    refuse_cell(
        table, column, row,
        fmt::format("is not a date of the form {}; mend the cell, give --date-format, or train with the "
                    "column in --categorical or --ignore",
                    reading.format));
  }
  return std::move(reading.days);
}

}  // namespace xtape::data
