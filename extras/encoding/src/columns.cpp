#include "columns.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include <xtape/check.hpp>
#include <xtape/detail/cells.hpp>
#include <xtape/detail/keys.hpp>
#include <xtape/detail/text.hpp>

#include "categories.hpp"
#include "scales.hpp"

namespace xtape::data {
namespace {

std::vector<bool> find_placeholders(const Column& column) {
  std::vector<bool> found;
  found.reserve(column.words.size());
  for (const Column::Word& word : column.words) found.push_back(is_placeholder(word.text));
  return found;
}

/// The forms that have no one reading in a column.
std::pair<Form, Form> unreadable_forms(const Table& table, const Column& column) {
  if (column.decimal == '.') return {Form::comma, Form::comma};
  if (column.decimal == ',') return {Form::point, Form::point};
  // Semicolons come from places where a point groups thousands.
  return {Form::comma_or_thousands, table.options.separator == ';' ? Form::point_or_thousands : Form::comma};
}

template <class Test>
void note_cells(const Table& table, const Column& column, const Values& values, Test test,
                std::string_view what, std::string_view treatment, Notes& notes,
                std::string_view where = "") {
  const int64_t first = std::find_if(values.begin(), values.end(), test) - values.begin();
  if (first == table.rows()) return;
  const std::string cell = column.is_missing(first) ? "" : shown(column.written(first)) + " ";
  notes.push_back(fmt::format("column {}: {}{} (the first {}on line {}), taken as {}", shown(column.name),
                              counted(std::count_if(values.begin(), values.end(), test), what), where,
                              cell.empty() ? "" : "is " + cell, table.lines[first], treatment));
}

}  // namespace

void refuse_cell(const Table& table, const Column& column, int64_t row, std::string_view why) {
  fail(ErrorCode::data, table.source, "line {}, column {}: {} {}", table.lines[row], shown(column.name),
       shown(column.written(row)), why);
}

Census take_census(const Column& column) {
  const std::vector<bool> placeholders = find_placeholders(column);
  Census census{
      std::count_if(column.forms.begin(), column.forms.end(), [](Form f) { return f >= Form::plain; })};
  for (int64_t row = 0; row < std::ssize(column.forms) && !column.words.empty(); ++row) {
    census.words += column.is_word(row) && !placeholders[column.word_index(row)];
  }
  return census;
}

bool has_fractions(const Column& column) {
  for (int64_t row = 0; row < std::ssize(column.forms); ++row) {
    if (column.is_number(row) && column.number(row) != std::floor(column.number(row))) return true;
  }
  return false;
}

bool holds_numbers(const Column& column) {
  const Census census = take_census(column);
  return census.numbers > census.words && (census.numbers >= 9 * census.words || has_fractions(column));
}

bool holds_long_codes(const Column& column) {
  constexpr size_t exact_digits = 15;
  const auto is_long = [](std::string_view text) {
    return text.size() > exact_digits && keys::is_digits(text);
  };
  return 2 * column.spellings.size() <= column.spelled_rows.size() &&
         std::ranges::any_of(column.spellings, is_long) && !has_fractions(column);
}

size_t count_distinct(const Values& values, size_t enough) {
  std::set<double> distinct;
  for (size_t i = 0; i < values.size() && distinct.size() < enough; ++i) {
    if (!std::isnan(values[i])) distinct.insert(values[i]);
  }
  return distinct.size();
}

Values read_numbers(const Table& table, const Column& column) {
  for (const Column::Word& word : column.words) {
    if (is_placeholder(word.text)) continue;
    refuse_cell(table, column, word.first_row,
                fmt::format("is not a number; mend or empty the cell, or train with the column in {} or {}",
                            option("categorical"), option("ignore")));
  }
  const auto [unreadable, also_unreadable] = unreadable_forms(table, column);
  // Most forms hold their final value. One test for all the others keeps the loop's branch predictable.
  std::array<bool, 8> needs_care{};
  const Form grouped = column.decimal == ',' ? Form::point_or_thousands : Form::comma_or_thousands;
  for (Form form : {Form::missing, Form::word, grouped, unreadable, also_unreadable})
    needs_care[static_cast<size_t>(form)] = true;
  Values values = column.values;
  for (int64_t row = 0; row < std::ssize(values); ++row) {
    if (!needs_care[static_cast<size_t>(column.forms[row])]) continue;
    if (column.forms[row] == unreadable || column.forms[row] == also_unreadable) {
      refuse_cell(
          table, column, row,
          column.decimal == 0
              ? fmt::format("may have decimals or thousands; give {} or {}", option("decimal", "."),
                            option("decimal", ","))
              : fmt::format("does not fit the column's decimal mark, \"{}\"; mend the cell, or check {}",
                            column.decimal, option("decimal")));
    }
    values[row] = column.number(row);
  }
  return values;
}

Values read_feature(const Table& table, const Feature& feature, Notes& notes, bool is_fitted_here) {
  const Column& column = table.column(feature.name);
  const bool is_category = feature.type == Feature::Type::category,
             is_date = feature.type == Feature::Type::date;
  Values values = is_category ? match_categories(column, feature.categories, feature.matching,
                                                 is_fitted_here ? nullptr : &notes)
                  : is_date   ? read_dates(table, feature)
                              : read_numbers(table, column);
  if (feature.pooled) {
    std::replace(values.begin(), values.end(), unseen, static_cast<double>(feature.categories.size()));
  } else if (is_category) {
    note_cells(
        table, column, values, [](double v) { return v == unseen; }, "unseen value", "no category", notes);
  } else if (feature.clipped) {
    const auto is_far = [fence = familiar_values(feature)](double v) {
      return v < fence.least || v > fence.most;
    };
    note_cells(table, column, values, is_far, "value", "less extreme", notes, " far outside the usual range");
  }
  if (!feature.indicator) {
    note_cells(
        table, column, values, [](double v) { return std::isnan(v); }, "missing cell",
        is_category       ? "no category"
        : feature.clipped ? "the mean"
                          : "the value before",
        notes);
  }
  return values;
}

}  // namespace xtape::data
