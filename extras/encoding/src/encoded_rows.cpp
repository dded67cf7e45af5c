#include "encoded_rows.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>

#include <xtape/check.hpp>
#include <xtape/detail/input_formulas.hpp>
#include <xtape/files.hpp>

#include "groups.hpp"

namespace xtape::data {
namespace {

bool is_category(const Feature& feature) { return feature.type == Feature::Type::category; }

/// Writes the standardised value, a sine and a cosine for each period, and the indicator if there is one.
template <class T>
void encode_number(double value, const Feature& feature, T* out) {
  const bool is_missing = std::isnan(value);
  *out++ =
      static_cast<T>(feature.clipped || is_missing ? inputs::standardise(value, feature.mean, feature.scale)
                                                   : (value - feature.mean) / feature.scale);
  for (const double period : feature.periods) {
    *out++ = static_cast<T>(inputs::season_sine(value, period));
    *out++ = static_cast<T>(inputs::season_cosine(value, period));
  }
  if (feature.indicator) *out = is_missing;
}

/// Which of the network's inputs is 1 for this category, or -1 if none is.
int32_t hot_input(const Feature& feature, int64_t offset, double code) {
  if (std::isnan(code)) return feature.indicator ? offset + feature.width() - 1 : -1;
  const bool known = code >= 0 && code < static_cast<double>(feature.width() - feature.indicator);
  return known ? offset + static_cast<int64_t>(code) : -1;
}

}  // namespace

pool::Vector<int64_t> input_offsets(const std::vector<Feature>& features) {
  pool::Vector<int64_t> offsets(features.size() + 1);
  pool::Vector<size_t> sorted(features.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::sort(sorted, {},
                    [&](size_t i) { return std::tuple(is_category(features[i]), features[i].order, i); });
  for (size_t i : sorted) offsets[i] = offsets.back(), offsets.back() += features[i].width();
  return offsets;
}

EncodedRows::EncodedRows(const std::vector<Feature>& features, int64_t rows,
                         const std::function<std::span<const double>(size_t)>& read, DType dtype) {
  const pool::Vector<int64_t> offsets = input_offsets(features);
  int64_t stride = width_ = offsets.back();
  for (const Feature& feature : features) {
    if (is_category(feature)) stride -= feature.width(), ++category_columns_;
  }
  numbers_ = empty({rows, stride}, dtype);
  ones_.resize(rows * category_columns_);
  for (size_t i = 0, category = 0; i < features.size(); ++i) {
    const Feature& f = features[i];
    const std::span<const double> values = read(i);
    if (is_category(f)) {
      for (int64_t r = 0; r < rows; ++r)
        ones_[r * category_columns_ + category] = hot_input(f, offsets[i], values[r]);
      ++category;
      continue;
    }
    detail::with_float(dtype, [&]<class T>(T) {
      T* out = numbers_.mutable_data<T>();
      for (int64_t r = 0; r < rows; ++r) encode_number(values[r], f, out + r * stride + offsets[i]);
    });
  }
}

EncodedRows::EncodedRows(const Encoding& encoding, const Table& table, DType dtype, Notes& notes,
                         bool is_fitted_here)
    : EncodedRows(
          encoding.inputs, table.rows(),
          [&, values = Values()](size_t i) mutable -> const Values& {
            return values = read_feature(table, encoding.inputs[i], notes, is_fitted_here);
          },
          dtype) {}

Tensor EncodedRows::gather(Dataset::Rows rows) const {
  Tensor batch = empty({rows.size(), width_}, numbers_.dtype());
  const int64_t count = numbers_.shape()[0], stride = numbers_.shape()[1];
  detail::with_float(batch.dtype(), [&]<class T>(T) {
    const T* numbers = numbers_.data<T>();
    T* out = batch.mutable_data<T>();
    for (int64_t row : rows) {
      require(row >= 0 && row < count, "gather", "row {} is outside a table of {}", row, count);
      std::fill(std::copy_n(numbers + row * stride, stride, out), out + width_, T{0});
      for (int32_t one : std::span(ones_).subspan(row * category_columns_, category_columns_)) {
        if (one >= 0) out[one] = 1;
      }
      out += width_;
    }
  });
  return batch;
}

uint64_t EncodedRows::key_of(int64_t row) const {
  uint64_t key = 0;
  const int64_t stride = numbers_.shape()[1];
  detail::with_float(numbers_.dtype(), [&]<class T>(T) {
    for (const T number : std::span(numbers_.data<T>() + row * stride, stride))
      key = mixed(key, std::bit_cast<uint32_t>(static_cast<float>(number)));
  });
  for (const int32_t one : std::span(ones_).subspan(row * category_columns_, category_columns_))
    key = mixed(key, one);
  return key;
}

uint32_t EncodedRows::checksum() const {
  return checksum_of(std::as_bytes(std::span(ones_)), checksum_of(numbers_.bytes()));
}

}  // namespace xtape::data
