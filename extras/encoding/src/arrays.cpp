#include "arrays.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <xtape/check.hpp>
#include <xtape/files.hpp>
#include <xtape/ops.hpp>

namespace xtape::data {
namespace {

Array packed_array(const std::filesystem::path& path, const std::shared_ptr<const PackedArray>& packed) {
  return {.name = path.string(),
          .shape = packed->shape,
          .is_integer = packed->type.dtype() == DType::int64,
          .is_bytes = packed->type.size == 1,
          .is_float32 = packed->type.dtype() == DType::float32,
          .packed = packed};
}

Array open_array(const std::filesystem::path& path, const Tensor& tensor, const std::string& role) {
  if (!path.empty()) return packed_array(path, std::make_shared<const PackedArray>(read_packed_array(path)));
  if (!tensor.defined()) return {};
  return {.name = role,
          .shape = tensor.shape(),
          .is_integer = tensor.dtype() == DType::int64,
          .is_float32 = tensor.dtype() == DType::float32,
          .tensor = detach(tensor)};
}

void check_lengths(const Arrays& arrays) {
  const Array& lengths = arrays.lengths;
  if (lengths.shape.size() != 1 || !lengths.is_integer || arrays.x.shape.size() < 2) {
    fail(ErrorCode::data, lengths.name, "lengths are integers [N] for inputs [N, T, ...]; got {} and {}",
         lengths.shape, arrays.x.shape);
  }
  const Tensor all = lengths.take(first_rows(arrays.rows()));
  for (int64_t row = 0; row < arrays.rows(); ++row) {
    if (const int64_t length = all.data<int64_t>()[row]; length < 0 || length > arrays.x.shape[1]) {
      fail(ErrorCode::data, lengths.name, "row {} has the length {}, outside 0 to {}", row, length,
           arrays.x.shape[1]);
    }
  }
}

void check_finite(const Arrays& arrays, const Array& array) {
  if (array.is_integer) return;
  arrays.for_each_row(array, first_rows(arrays.rows()), [&](int64_t row, std::span<const double> values) {
    for (double value : values) {
      if (!std::isfinite(value))
        fail(ErrorCode::data, array.name, "row {} holds {}; values must be finite", row, value);
    }
  });
}

}  // namespace

std::span<const std::byte> Array::bytes() const {
  if (packed) return packed->bytes;
  return tensor.defined() ? tensor.bytes() : std::span<const std::byte>();
}

Arrays::Arrays(const DataSource& source)
    : x(source.images ? packed_array(source.data, {source.images, &source.images->pixels})
                      : open_array(source.data, source.tensors.x, "the inputs")),
      y(open_array(source.labels, source.tensors.y, "the labels")),
      lengths(open_array(source.lengths, source.tensors.lengths, "the lengths")) {
  require(static_cast<bool>(x), "prepare", "no data was given");
  if (source.images && !source.images->labels.empty()) {
    const std::set<std::string> names(source.images->labels.begin(), source.images->labels.end());
    class_names.assign(names.begin(), names.end());
    Indices places;
    for (const std::string& label : source.images->labels)
      places.push_back(std::ranges::lower_bound(class_names, label) - class_names.begin());
    y = open_array({}, Tensor(places, {places.size()}), x.name);
  }
  for (const Array* array : {&x, &y, &lengths}) {
    if (!*array) continue;
    if (array->shape.empty() || array->shape.row_elements() == 0) {
      fail(ErrorCode::data, array->name, "expected rows of values, got the shape {}", array->shape);
    }
    if (array->shape[0] != rows()) {
      fail(ErrorCode::data, array->name, "the {} have {} rows, which do not match the {} rows of {}",
           array == &y ? "labels" : "lengths", array->shape[0], rows(), x.name);
    }
  }
  if (lengths) check_lengths(*this);
  check_finite(*this, x);
  if (y) check_finite(*this, y);
}

uint32_t Arrays::checksum() const {
  return checksum_of(lengths.bytes(), checksum_of(y.bytes(), checksum_of(x.bytes())));
}

bool Arrays::is_padded(const Array& array) const {
  return lengths && array.shape.size() >= 2 && array.shape[1] == x.shape[1];
}

void Arrays::for_each_row(const Array& array, Dataset::Rows rows,
                          const std::function<void(int64_t, std::span<const double>)>& visit) const {
  const int64_t width = array.shape.row_elements();
  const size_t step = std::max<int64_t>(1, (1 << 15) / width);  // a block that stays in cache
  for (size_t first = 0; first < rows.size(); first += step) {
    const Dataset::Rows block = rows.subspan(first, std::min(step, rows.size() - first));
    const Tensor values = array.take(block).to(DType::float64);
    const Tensor real = is_padded(array) ? lengths.take(block) : Tensor();
    for (size_t i = 0; i < block.size(); ++i) {
      const size_t count = real.defined() ? real.data<int64_t>()[i] * (width / x.shape[1]) : width;
      visit(block[i], {values.data<double>() + i * width, count});
    }
  }
}

}  // namespace xtape::data
