#include "columns.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include <xtape/check.hpp>

#include "cells.hpp"
#include "unicode.hpp"

namespace xtape::data {
namespace {

std::string as_written(const Column& column, int64_t row) {
  if (!column.verbatim.empty()) return column.verbatim[row];
  if (!column.is_number(row)) return column.text(row);
  const Form form = column.forms[row];
  const bool either = form == Form::point_or_thousands || form == Form::comma_or_thousands;
  std::string text = either ? fmt::format("{:.3f}", column.values[row]) : column.text(row);
  if (form == Form::comma || form == Form::comma_or_thousands)
    std::replace(text.begin(), text.end(), '.', ',');
  return text;
}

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

/// Each distinct spelling in a column, and which of them each row has.
struct Spellings {
  std::vector<std::string> texts;
  std::vector<int64_t> counts;
  Values of_row;
};

Spellings list_spellings(const Column& column) {
  Spellings found{{}, {}, Values(column.forms.size(), NAN)};
  for (const Column::Word& word : column.words) found.texts.push_back(word.text);
  found.counts.resize(found.texts.size());
  std::unordered_map<double, size_t> numbers;
  for (int64_t row = 0; row < std::ssize(column.forms); ++row) {
    if (column.is_missing(row)) continue;
    const size_t place = column.is_word(row)
                             ? column.word_index(row)
                             : numbers.try_emplace(column.number(row), found.texts.size()).first->second;
    if (place == found.texts.size()) {
      const std::string written = as_written(column, row);
      const bool is_code = written.find_first_not_of("0123456789") == std::string::npos;  // such as 007
      found.texts.push_back(is_code ? written : column.text(row));
      found.counts.push_back(0);
    }
    ++found.counts[place], found.of_row[row] = static_cast<double>(place);
  }
  return found;
}

Values recode(Values codes, const Values& new_codes) {
  for (double& code : codes) code = std::isnan(code) ? code : new_codes[static_cast<size_t>(code)];
  return codes;
}

template <class Test>
void note_cells(const Table& table, const Column& column, const Values& values, Test test,
                std::string_view what, std::string_view treatment, Notes& notes) {
  const int64_t first = std::find_if(values.begin(), values.end(), test) - values.begin();
  if (first == table.rows()) return;
  const std::string cell = column.is_missing(first) ? "" : shown(column.text(first)) + " ";
  notes.push_back(fmt::format("column {}: {} (the first {}on line {}), taken as {}", shown(column.name),
                              counted(std::count_if(values.begin(), values.end(), test), what),
                              cell.empty() ? "" : "is " + cell, table.lines[first], treatment));
}

}  // namespace

void refuse_cell(const Table& table, const Column& column, int64_t row, std::string_view why) {
  fail(ErrorCode::data, table.source, "line {}, column {}: {} {}", table.lines[row], shown(column.name),
       shown(as_written(column, row)), why);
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

Values read_numbers(const Table& table, const Column& column) {
  for (const Column::Word& word : column.words) {
    if (is_placeholder(word.text)) continue;
    refuse_cell(
        table, column, word.first_row,
        "is not a number; mend or empty the cell, or train with the column in --categorical or --ignore");
  }
  const auto [unreadable, also_unreadable] = unreadable_forms(table, column);
  Values values(table.rows());
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (column.forms[row] == unreadable || column.forms[row] == also_unreadable) {
      refuse_cell(table, column, row,
                  column.decimal == 0
                      ? "may have decimals or thousands; give --decimal . or --decimal ,"
                      : fmt::format("does not fit the column's decimal mark, \"{}\"; mend the "
                                    "cell, or check --decimal",
                                    column.decimal));
    }
    values[row] = column.number(row);
  }
  return values;
}

Categories read_categories(const Column& column) {
  Spellings spellings = list_spellings(column);
  std::map<std::pair<double, std::string>, std::vector<size_t>> groups;  // numbers by size, then words
  for (size_t i = 0; i < spellings.texts.size(); ++i) {
    const Cell cell = read_cell(spellings.texts[i]);
    groups[{cell.is_number() ? cell.value : INFINITY, category_key(spellings.texts[i])}].push_back(i);
  }
  Categories categories;
  Values code_of_spelling(spellings.texts.size());
  const auto rarer = [&](size_t a, size_t b) { return spellings.counts[a] < spellings.counts[b]; };
  for (const auto& [key, group] : groups) {
    for (size_t i : group) code_of_spelling[i] = static_cast<double>(categories.labels.size());
    categories.labels.push_back(spellings.texts[*std::max_element(group.begin(), group.end(), rarer)]);
  }
  categories.codes = recode(std::move(spellings.of_row), code_of_spelling);
  return categories;
}

Values match_categories(const Column& column, const std::vector<std::string>& known) {
  std::unordered_map<std::string, double> places;
  for (size_t i = 0; i < known.size(); ++i) places.emplace(category_key(known[i]), i);
  Spellings spellings = list_spellings(column);
  Values code_of_spelling;
  for (const std::string& text : spellings.texts) {
    const auto place = places.find(category_key(text));
    code_of_spelling.push_back(place == places.end() ? unseen : place->second);
  }
  return recode(std::move(spellings.of_row), code_of_spelling);
}

Values read_feature(const Table& table, const Feature& feature, Notes& notes) {
  const Column& column = table.column(feature.name);
  const bool is_category = feature.type == Feature::Type::category;
  Values values = is_category                           ? match_categories(column, feature.categories)
                  : feature.type == Feature::Type::date ? read_dates(table, column, feature.date_format)
                                                        : read_numbers(table, column);
  if (feature.pooled) {
    std::replace(values.begin(), values.end(), unseen, static_cast<double>(feature.categories.size()));
  } else if (is_category) {
    note_cells(
        table, column, values, [](double v) { return v == unseen; }, "unseen value", "no category", notes);
  }
  if (!feature.indicator) {
    note_cells(
        table, column, values, [](double v) { return std::isnan(v); }, "missing cell",
        is_category ? "no category" : "the mean", notes);
  }
  return values;
}

}  // namespace xtape::data
