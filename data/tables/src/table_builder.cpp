#include "table_builder.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include <xtape/check.hpp>

#include "cells.hpp"
#include "layout.hpp"
#include "unicode.hpp"

namespace xtape::data {
namespace {

/// The decimal mark that most of a column's numbers show; 0 if none does, or if it mostly holds words.
char shown_decimal(const Column& column) {
  std::array<int64_t, 7> counts{};
  for (Form form : column.forms) ++counts[static_cast<size_t>(form)];
  const auto count = [&](Form form) { return counts[static_cast<size_t>(form)]; };
  const int64_t numbers =
      static_cast<int64_t>(column.forms.size()) - count(Form::missing) - count(Form::word);
  if (count(Form::point) + count(Form::comma) == 0 || numbers < count(Form::word)) return 0;
  return count(Form::comma) > count(Form::point) ? ',' : '.';
}

struct Sum {
  double total = 0, largest = 0;

  /// Allows for cells that were rounded after they were added. One cell alone makes no total.
  bool is(double value) const {
    return std::abs(value - total) <= 2e-3 * std::abs(total) &&
           std::abs(std::abs(total) - largest) > largest / 10;
  }
};

Sum sum_above(const Column& column, int64_t row) {
  Sum sum;
  for (int64_t r = 0; r < row; ++r) {
    if (!column.is_number(r)) continue;
    const double value = column.number(r);
    sum.total += value, sum.largest = std::max(sum.largest, std::abs(value));
  }
  return sum;
}

bool has_new_word(const Column& column, int64_t row) {
  return column.is_word(row) && column.words[column.word_index(row)].first_row == row;
}

bool totals_the_others(const Table& table, bool was_ragged) {
  const int64_t last = table.rows() - 1;
  std::vector<Sum> sums;
  for (const Column& column : table.columns) sums.push_back(sum_above(column, last));
  int64_t numbers = 0, matches = 0;
  bool labelled = false;
  for (size_t c = 0; c < sums.size(); ++c) {
    const Column& column = table.columns[c];
    const std::string word = has_new_word(column, last) ? fold(column.text(last)) : "";
    labelled |= word.find("total") != std::string::npos || word.starts_with("sum");
    if (!column.is_number(last)) continue;
    const auto fits = [&](const Sum& sum) { return sum.is(column.number(last)); };
    const size_t reach = was_ragged ? std::min<size_t>(sums.size() - c, 100) : 1;
    ++numbers, matches += std::any_of(&sums[c], &sums[c] + reach, fits);
  }
  constexpr int64_t too_many_for_chance = 8;
  return labelled ? matches > 0 : last >= too_many_for_chance && 2 * matches > numbers;
}

}  // namespace

TableBuilder::TableBuilder(Table table, const std::vector<std::string>& names, const TableHints& hints)
    : table_(std::move(table)), word_places_(names.size()) {
  table_.columns.resize(names.size());
  for (size_t c = 0; c < names.size(); ++c) {
    const std::string position = std::to_string(c + 1);
    std::string& name = table_.columns[c].name;
    name = !names[c].empty() ? names[c] : table_.has_header ? "(unnamed " + position + ")" : position;
    if (const auto [first, is_new] = table_.places.emplace(name_key(name), c); !is_new) {
      fail(ErrorCode::data, table_.source,
           "columns {} and {} are both named {}; rename one, or give the header's line with --header "
           "LINE|none",
           first->second + 1, position, shown(name));
    }
  }
  for (const std::string& name : hints.required) table_.column(name);
  std::set<size_t> verbatim;
  for (const std::string& name : hints.verbatim)
    verbatim.insert(&table_.column(name) - table_.columns.data());
  verbatim_.assign(verbatim.begin(), verbatim.end());
}

Cell TableBuilder::read(size_t c, std::string_view text) {
  Column& column = table_.columns[c];
  WordPlaces& places = word_places_[c];
  const bool follows_word = !column.forms.empty() && column.forms.back() == Form::word;
  if (const auto known = follows_word ? places.find(text) : places.end(); known != places.end()) {
    return {Form::word, known->second};  // the usual case among words, and quicker than reading them again
  }
  if (const Cell cell = read_cell(text); cell.form != Form::word) return cell;
  const auto [place, is_new] = places.try_emplace(std::string(text), places.size());
  if (is_new) {
    if (find_invalid_utf8(text) != std::string_view::npos)
      refuse_encoding(table_.source, table_.lines.back());
    column.words.push_back({place->first, table_.rows() - 1});
  }
  return {Form::word, place->second};
}

void TableBuilder::add_row(std::span<const std::string_view> cells, int64_t line) {
  const auto text = [&](size_t c) { return c < cells.size() ? cells[c] : std::string_view(); };
  table_.lines.push_back(line);
  for (size_t c = 0; c < table_.columns.size(); ++c) {
    const Cell cell = read(c, text(c));
    table_.columns[c].forms.push_back(cell.form);
    table_.columns[c].values.push_back(cell.value);
  }
  for (size_t c : verbatim_) table_.columns[c].verbatim.emplace_back(text(c));
}

Table TableBuilder::finish(char usual_decimal) {
  std::set<char> marks;
  for (Column& column : table_.columns) {
    column.decimal = table_.options.decimal != 0 ? table_.options.decimal : shown_decimal(column);
    if (column.decimal != 0) marks.insert(column.decimal);
  }
  if (!marks.empty()) usual_decimal = marks.size() == 1 ? *marks.begin() : char{0};
  for (Column& column : table_.columns) {
    if (column.decimal == 0) column.decimal = usual_decimal;
  }
  return std::move(table_);
}

bool remove_totals_row(Table& table, bool was_ragged) {
  if (table.rows() < 3 || !totals_the_others(table, was_ragged)) return false;
  for (Column& column : table.columns) {
    if (has_new_word(column, table.rows() - 1)) column.words.pop_back();
    if (!column.verbatim.empty()) column.verbatim.pop_back();
    column.forms.pop_back(), column.values.pop_back();
  }
  table.notes.push_back(fmt::format("skipped line {}: it totals the other rows", table.lines.back()));
  table.lines.pop_back();
  return true;
}

}  // namespace xtape::data
