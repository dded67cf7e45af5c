// The row of sums that a spreadsheet has at its foot.
#include <algorithm>
#include <cmath>
#include <optional>

#include <fmt/format.h>

#include <xtape/detail/text.hpp>

#include "records.hpp"

namespace xtape::data {
namespace {

struct Sum {
  double total = 0, largest = 0;

  /// Allows for cells that were rounded after they were added. One cell alone makes no total.
  bool is(double value) const {
    return std::abs(value - total) <= 2e-3 * std::abs(total) &&
           std::abs(std::abs(total) - largest) > largest / 10;
  }
};

Sum sum_above(const Column& column, int64_t row) {
  double total = 0, largest = 0;
  for (int64_t r = 0; r < row; ++r) {
    if (!column.is_number(r)) continue;
    const double value = column.number(r);
    total += value, largest = std::max(largest, std::abs(value));
  }
  return {total, largest};
}

bool has_new_word(const Column& column, int64_t row) {
  return column.is_word(row) && column.words[column.word_index(row)].first_row == row;
}

/// "Total", "Grand total:" or "Sum (EUR)"; but not "summer", or the shop "Total Bikes".
bool says_total(std::string_view plain) {
  constexpr std::string_view labels[] = {"total",  "totals", "grand total", "subtotal", "sum",
                                         "sums",   "all",    "overall",     "summe",    "gesamt",
                                         "totale", "totaal", "somme",       "suma",     "summa"};
  return std::ranges::count(labels, trim(plain.substr(0, plain.find_first_of(":(")))) > 0;
}

/// Whether at least `wanted` numbers of the last row are the sums of a column.
bool has_sums(const Table& table, int64_t wanted, int64_t numbers, bool was_ragged) {
  constexpr size_t widest_shift = 100;  // of a cell in a row that lacks some
  const int64_t last = table.rows() - 1;
  std::vector<std::optional<Sum>> sums(table.columns.size());  // each takes a pass, and few are needed
  for (size_t c = 0; c < sums.size() && wanted > 0 && wanted <= numbers; ++c) {
    if (!table.columns[c].is_number(last)) continue;
    bool is_sum = false;
    for (size_t other = c; other < std::min(sums.size(), c + (was_ragged ? widest_shift : 1)); ++other) {
      if (!sums[other]) sums[other] = sum_above(table.columns[other], last);
      is_sum |= sums[other]->is(table.columns[c].number(last));
    }
    --numbers, wanted -= is_sum;
  }
  return wanted <= 0;
}

bool totals_the_others(const Table& table, TableHints::Totals rule, bool was_ragged) {
  using enum TableHints::Totals;
  constexpr int64_t too_many_for_chance = 8;  // rows above
  const int64_t last = table.rows() - 1;
  int64_t numbers = 0;
  bool labelled = false, has_blanks = false, has_known_word = false;
  for (const Column& column : table.columns) {
    const std::string word = has_new_word(column, last) ? plain_spelling(column.text(last)) : "";
    labelled |= rule == format_1 ? word.find("total") != std::string::npos || word.starts_with("sum")
                                 : says_total(word);
    has_known_word |= column.is_word(last) && word.empty();
    has_blanks |= column.is_missing(last), numbers += column.is_number(last);
  }
  const bool is_long = last >= too_many_for_chance, looks_like_data = !has_blanks || has_known_word;
  const int64_t most = numbers / 2 + 1;
  if (labelled) return has_sums(table, rule == certain && !is_long ? most : 1, numbers, was_ragged);
  // A lone sum may be a value that doubles from row to row.
  if (looks_like_data && (rule == certain || (rule == likely && numbers == 1))) return false;
  return is_long && has_sums(table, most, numbers, was_ragged);
}

}  // namespace

bool remove_totals_row(Table& table, TableHints::Totals rule, bool was_ragged) {
  if (table.rows() < 3 || !totals_the_others(table, rule, was_ragged)) return false;
  const int64_t last = table.rows() - 1;
  for (Column& column : table.columns) {
    if (has_new_word(column, last)) column.words.pop_back();
    if (!column.spelled_rows.empty() && column.spelled_rows.back().row == last)
      column.spelled_rows.pop_back();
    column.forms.pop_back(), column.values.pop_back();
  }
  table.notes.push_back(fmt::format("skipped line {}: it totals the other rows", table.lines.back()));
  table.lines.pop_back();
  return true;
}

}  // namespace xtape::data
