// Finding a table's separator and its header from its first lines.
#pragma once

#include <string>
#include <vector>

#include <xtape/table.hpp>

namespace xtape::data {

struct Layout {
  char separator = ',';
  bool has_header = false;
  std::vector<std::string> names;  // empty where the header has none, and for a table with no header
  int64_t first_line = 0;          // of the header, or else of the first row
  int64_t rows_above = 0;
};

Layout find_layout(const std::string& head, const std::string& source, const TableOptions& options,
                   const TableHints& hints);

/// The column that a name such as "9" stands for, counted from 1; or 0.
size_t position_named(std::string_view name, size_t width);
/// The pieces of "a,b,c".
std::vector<std::string> split_at(char mark, std::string_view list);

}  // namespace xtape::data
