// Which of a table's rows belong together, so that none is scored by a model that trained on its twin.
#pragma once

#include "encoded_rows.hpp"
#include "kinds.hpp"

namespace xtape::data {

/// A number for each row of a table, equal within a group. It follows from what the row holds, so a model
/// that is trained further finds the row in the same fold again.
using GroupKeys = std::vector<uint64_t>;

/// A key that has taken in one more value: a multiplication by 2^64 over the golden ratio, with its halves
/// mixed.
inline uint64_t mixed(uint64_t key, uint64_t value) {
  const uint64_t product = (key + value + 1) * 0x9E3779B97F4A7C15;
  return product ^ (product >> 32);
}

/// By the encoding's `group` column. A row whose cell is missing stands alone.
GroupKeys keys_of_groups(const Table& table, const Encoding& encoding, Notes& notes);

struct Copies {
  GroupKeys keys;
  int64_t count = 0;  // of rows that repeat an earlier one
};
/// Groups the copies among `rows`. Rows that agree by chance, as in a table of a few categories, stay apart.
Copies find_copies(const LabelledTable& read, const Encoding& encoding, const EncodedRows& encoded,
                   const Indices& rows);

/// Holds out whole groups.
Split split_groups(const Indices& rows, const GroupKeys& keys, double fraction);

/// int64, for each row of the table: the "group" of <xtape/folds.hpp>.
Tensor number_groups(const Split& split, const GroupKeys& keys);

}  // namespace xtape::data
