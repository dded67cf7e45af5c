// Reading a whole column as numbers or dates.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/detail/queries.hpp>
#include <xtape/encoding.hpp>
#include <xtape/table.hpp>

namespace xtape::data {

/// A value for each row, NaN where the cell is missing.
using Values = std::vector<double>;

/// E_DATA, with the line, the column and the cell in front of `why`.
[[noreturn]] void refuse_cell(const Table& table, const Column& column, int64_t row, std::string_view why);

/// How many cells hold numbers, and how many hold words other than placeholders.
struct Census {
  int64_t numbers = 0, words = 0;
};
Census take_census(const Column& column);

bool has_fractions(const Column& column);
/// Whether any words in it are strays: it is 90% numbers, or mostly numbers and those are measurements.
bool holds_numbers(const Column& column);
/// Whether its numbers recur, and have more digits than a double keeps.
bool holds_long_codes(const Column& column);
/// Counts no further than `enough`, and no NaN.
size_t count_distinct(const Values& values, size_t enough);

/// Refuses a stray word, and a number whose decimal mark is unsettled or against the column's.
Values read_numbers(const Table& table, const Column& column);

/// A date feature with the format that reads most of the column, if one does. Refuses two that read it
/// equally well.
std::optional<Feature> find_dates(const Table& table, const Column& column);
Values read_dates(const Table& table, const Feature& date);

/// The feature's column, read as training read it. Notes what training did not meet and, unless the
/// feature `is_fitted_here`, the cells that are spelled otherwise than in training.
Values read_feature(const Table& table, const Feature& feature, Notes& notes, bool is_fitted_here = false);

// What a column's name hints at. A name alone never decides anything.

/// "store_id", or no name at all, as a data frame's index has.
bool is_named_as_id(std::string_view name);
/// "year", "time step".
bool is_named_as_time(std::string_view name);
/// "OrderDate", "month"; but not "steps per day".
bool is_named_as_date(std::string_view name);

}  // namespace xtape::data
