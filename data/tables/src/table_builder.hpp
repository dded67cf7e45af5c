// Gathers rows of cells into a Table's columns, and settles what depends on a whole column.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <xtape/table.hpp>

#include "cells.hpp"

namespace xtape::data {

class TableBuilder {
 public:
  /// `table` has its source and options. Fails unless the names include all that `hints` requires.
  TableBuilder(Table table, const std::vector<std::string>& names, const TableHints& hints);

  /// Cells that are not given are missing.
  void add_row(std::span<const std::string_view> cells, int64_t line);
  /// `usual_decimal` counts where no number in the table shows its decimal mark.
  Table finish(char usual_decimal);

 private:
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using WordPlaces = std::unordered_map<std::string, double, TextHash, std::equal_to<>>;

  /// As read_cell, but a word gets its place among those of column `c`.
  Cell read(size_t c, std::string_view text);

  Table table_;
  std::vector<WordPlaces> word_places_;
  std::vector<size_t> verbatim_;
};

/// Removes the last row if it totals the others. A row that lacked cells may have its sums in any column.
bool remove_totals_row(Table& table, bool was_ragged);

}  // namespace xtape::data
