// Reading a whole column as numbers, dates or categories.
#pragma once

#include <string>
#include <vector>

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

/// Refuses a stray word, and a number whose decimal mark is unsettled or against the column's.
Values read_numbers(const Table& table, const Column& column);

/// The format that reads most of the column, or "" if it holds no dates. Refuses two that read it equally
/// well.
std::string find_date_format(const Table& table, const Column& column);
Values read_dates(const Table& table, const Column& column, const std::string& format);

struct Categories {
  std::vector<std::string> labels;  // in order, each in its commonest spelling
  Values codes;                     // places in `labels`
};
Categories read_categories(const Column& column);

inline constexpr double unseen = -1;
/// Places in `known`, or `unseen`.
Values match_categories(const Column& column, const std::vector<std::string>& known);

/// The feature's column, read as training read it. Notes what training did not meet.
Values read_feature(const Table& table, const Feature& feature, Notes& notes);

}  // namespace xtape::data
