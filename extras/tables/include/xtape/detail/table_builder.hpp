// Gathers rows of cells into a Table's columns, and settles what depends on a whole column.
#pragma once

#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <xtape/detail/cells.hpp>
#include <xtape/table.hpp>

namespace xtape::data {

class TableBuilder {
 public:
  /// `table` has its source and options. Fails unless the names include all that `hints` requires.
  TableBuilder(Table table, const std::vector<std::string>& names, const TableHints& hints);

  void reserve(size_t rows);
  /// Cells that are not given are missing.
  void add_row(std::span<const std::string_view> cells, int64_t line);
  /// `usual_decimal` counts where no number in the table shows its decimal mark.
  Table finish(char usual_decimal);

 private:
  /// Not noexcept, so that libstdc++'s maps keep each hash rather than work it out at every step.
  struct TextHash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };
  using Places = std::pmr::unordered_map<std::pmr::string, uint32_t, TextHash, std::equal_to<>>;
  /// What is known of a column while it is read.
  struct Seen {
    Places words, spellings;
    bool is_verbatim = false, follows_word = false;
  };

  /// As read_cell, but a word gets its place among those of column `c`.
  Cell read(size_t c, std::string_view text);
  void keep_spelling(size_t c, std::string_view text);
  void flush();

  Table table_;
  std::pmr::monotonic_buffer_resource arena_;  // a column of names has a million entries to free
  std::vector<Seen> seen_;
  std::vector<Cell> pending_;  // whole rows: writing to every column for each row would thrash the cache
};

}  // namespace xtape::data
