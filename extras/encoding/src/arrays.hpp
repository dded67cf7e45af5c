// Arrays from files or from memory, behind one face.
#pragma once

#include <functional>
#include <string>

#include <xtape/files.hpp>

#include "kinds.hpp"

namespace xtape::data {

struct Array {
  std::string name;
  Shape shape;
  bool is_integer = false, is_bytes = false, is_float32 = false;
  // One of these holds the values, or neither if there is no such array.
  Tensor tensor = {};
  std::shared_ptr<const PackedArray> packed = {};

  explicit operator bool() const { return tensor.defined() || packed; }
  Tensor take(Dataset::Rows rows) const { return packed ? packed->unpack(rows) : take_rows(tensor, rows); }
  std::span<const std::byte> bytes() const;
};

struct Arrays {
  Array x, y, lengths;
  /// If there are any, y holds places in this list. They are in order of name.
  std::vector<std::string> class_names;

  /// Checks that they have equally many rows, and that the lengths fit.
  explicit Arrays(const DataSource& source);

  int64_t rows() const { return x.shape[0]; }
  uint32_t checksum() const;
  /// Calls `visit(row, values)` with each of `rows` in x or y, as doubles and without padding.
  void for_each_row(const Array& array, Dataset::Rows rows,
                    const std::function<void(int64_t, std::span<const double>)>& visit) const;
  /// Whether the array has the inputs' time axis, and so their padding.
  bool is_padded(const Array& array) const;
};

/// Fits an encoding, or checks the data against one. The second takes labels only if there are some.
Encoding fit_arrays(const Arrays& arrays, const DataOptions& options, const Indices& train, Notes& notes);
void check_arrays(const Arrays& arrays, const Encoding& encoding);
/// One feature for each position of the last axis; or one for all, as suits an image's pixels.
std::vector<Feature> fit_scales(const Arrays& arrays, const Array& array, const Indices& train);
/// Notes the inputs that are far from any that training met.
void note_far_values(const Arrays& arrays, const Encoding& encoding, Notes& notes);
bool labels_are_classes(const Arrays& arrays, const DataOptions& options);

}  // namespace xtape::data
