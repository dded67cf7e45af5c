// A table's rows as a network's inputs.
#pragma once

#include <functional>
#include <vector>

#include <xtape/detail/queries.hpp>

#include "columns.hpp"

namespace xtape::data {

/// Keeps numbers encoded, but categories as one index each: their one-hots exist only in a batch.
class EncodedRows {
 public:
  /// `read` gives the values of the feature at a position, as read_feature does. They last until its next
  /// call.
  EncodedRows(const std::vector<Feature>& features, int64_t rows,
              const std::function<std::span<const double>(size_t)>& read, DType dtype);
  EncodedRows(const Encoding& encoding, const Table& table, DType dtype, Notes& notes, bool is_fitted_here);

  /// [rows, width]
  Tensor gather(Dataset::Rows rows) const;
  uint32_t checksum() const;
  /// Equal for rows that the network cannot tell apart, in either dtype.
  uint64_t key_of(int64_t row) const;

 private:
  Tensor numbers_;
  pool::Vector<int32_t> ones_;  // for each row and category column, the input that is 1, or -1
  int64_t width_, category_columns_ = 0;
};

}  // namespace xtape::data
