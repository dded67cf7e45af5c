#pragma once

#include <xtape/table.hpp>

namespace xtape::data {

/// Removes the last row if it totals the others. A row that lacked cells may have its sums in any column.
bool remove_totals_row(Table& table, TableHints::Totals rule, bool was_ragged);

}  // namespace xtape::data
