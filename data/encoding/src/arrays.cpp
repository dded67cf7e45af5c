#include "arrays.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <xtape/check.hpp>
#include <xtape/files.hpp>
#include <xtape/ops.hpp>

#include "features.hpp"
#include "messages.hpp"

namespace xtape::data {
namespace {

Array packed_array(const std::filesystem::path& path, const std::shared_ptr<const PackedArray>& packed) {
  return {path.string(),
          packed->shape,
          packed->type.dtype() == DType::int64,
          packed->type.size == 1,
          packed->type.dtype() == DType::float32,
          {},
          packed};
}

Array open_array(const std::filesystem::path& path, const Tensor& tensor, const std::string& role) {
  if (!path.empty()) return packed_array(path, std::make_shared<const PackedArray>(read_packed_array(path)));
  if (!tensor.defined()) return {};
  return {
      role,          tensor.shape(), tensor.dtype() == DType::int64, false, tensor.dtype() == DType::float32,
      detach(tensor)};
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

/// One more than the greatest id, or 0 if the inputs are not ids.
int64_t find_vocabulary(const Arrays& arrays, std::optional<bool> asked) {
  const Array& x = arrays.x;
  if (!asked.value_or(x.is_integer && !x.is_bytes && x.shape.size() == 2)) return 0;
  if (!x.is_integer)
    fail(ErrorCode::data, x.name, "an embedding takes integer ids, and this array has floats");
  double least = 0, most = 0;
  arrays.for_each_row(x, count_up(0, arrays.rows()), [&](int64_t, std::span<const double> ids) {
    for (double id : ids) least = std::min(least, id), most = std::max(most, id);
  });
  if (asked && (least < 0 || most >= INT32_MAX)) {
    fail(ErrorCode::data, x.name, "token ids are 0 to 2147483646, and these are {} to {}", least, most);
  }
  return asked || (least >= 0 && most < max_classes) ? static_cast<int64_t>(most) + 1 : 0;
}

void fit_array_classes(const Arrays& arrays, const Indices& train, Encoding& encoding) {
  std::map<double, int64_t> seen;
  std::optional<double> fraction;  // which only one of two classes may be
  arrays.for_each_row(arrays.y, count_up(0, arrays.rows()), [&](int64_t row, std::span<const double> labels) {
    const bool trains = std::binary_search(train.begin(), train.end(), row);
    for (double label : labels) {
      if (label != ignored_target && seen.size() <= max_classes) seen[label] += trains;
      if (label != std::round(label)) fraction = label;
      if (fraction && seen.size() > 2)
        fail(ErrorCode::data, arrays.y.name, "the class {} is not whole", *fraction);
    }
  });
  check_class_count(seen.size(), arrays.y.name);
  std::vector<int64_t> counts;
  for (const auto& [label, count] : seen)
    encoding.classes.push_back(label == std::round(label) ? fmt::format("{:.0f}", label + 0.0)
                                                          : fmt::format("{}", label)),
        counts.push_back(count);
  if (!arrays.class_names.empty()) encoding.classes = arrays.class_names;
  encoding.class_shares = class_shares(counts);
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

/// As the network sees it: a column of single values is [N, 1].
Shape batch_shape(const Array& array) {
  return array.shape.size() == 1 ? Shape{-1, 1} : array.shape.with(0, -1);
}

/// Labels [N, 1] are one class a row.
Shape label_shape(const Array& labels) {
  return batch_shape(labels) == Shape{-1, 1} ? Shape{-1} : batch_shape(labels);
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

bool labels_are_classes(const Arrays& arrays, const DataOptions& options) {
  constexpr size_t few = 20, most = 1000;
  const Array& y = arrays.y;
  if (!arrays.class_names.empty()) return true;
  if (options.classify || y.shape.row_elements() > 1 || y.shape.size() > 2)
    return options.classify.value_or(false);
  std::set<double> labels;
  arrays.for_each_row(y, count_up(0, arrays.rows()), [&](int64_t, std::span<const double> row) {
    if (labels.size() <= most) labels.insert(row.begin(), row.end());
  });
  if (!y.is_integer || y.shape.size() > 1)
    return labels.size() == 2 && arrays.rows() > 2 && !labels.contains(ignored_target);
  labels.erase(ignored_target);
  if (labels.size() <= few || labels.size() > most) return labels.size() <= few;
  // Classes recur. Amounts do too, if less, and leave gaps between them.
  const bool has_gaps = *labels.rbegin() - *labels.begin() >= static_cast<double>(labels.size());
  return arrays.rows() >= (has_gaps ? 10 : 2) * std::ssize(labels);
}

Encoding fit_arrays(const Arrays& arrays, const DataOptions& options, const Indices& train, Notes& notes) {
  Encoding encoding{.input = batch_shape(arrays.x), .vocabulary = find_vocabulary(arrays, options.ids)};
  if (encoding.vocabulary == 0) encoding.inputs = fit_scales(arrays, arrays.x, train);
  notes.push_back(fmt::format(
      "inputs {}: {}", arrays.x.shape,
      encoding.vocabulary > 0 ? fmt::format("token ids below {}", encoding.vocabulary) : "numbers"));
  if (labels_are_classes(arrays, options)) {
    fit_array_classes(arrays, train, encoding);
    encoding.output = label_shape(arrays.y);
    encoding.output.push_back(std::ssize(encoding.classes));
    notes.push_back(fmt::format("labels {}: {} classes", arrays.y.shape, encoding.classes.size()));
  } else {
    if (arrays.y.shape.size() == 2 && arrays.y.shape[1] > 1 && arrays.is_padded(arrays.y)) {
      fail(ErrorCode::data, arrays.y.name,
           "labels {} of padded sequences may be one for each position, or as many for each sequence; "
           "for the first, save them as [N, T, 1], or give {} if they are classes",
           arrays.y.shape, option("classify", "true"));
    }
    encoding.targets = fit_scales(arrays, arrays.y, train);
    encoding.output = batch_shape(arrays.y);
    encoding.flat_labels = arrays.y.shape.size() == 1;
    const bool suggest = arrays.y.is_integer && !options.classify;
    notes.push_back(fmt::format("labels {}: numbers{}", arrays.y.shape,
                                suggest ? "; if they are classes, give " + option("classify", "true") : ""));
  }
  return encoding;
}

void check_arrays(const Arrays& arrays, const Encoding& encoding) {
  const Shape x = batch_shape(arrays.x), &input = encoding.input;
  // Sequences may have another length than in training, if the network allows it.
  const bool is_sequence =
      x.size() == input.size() && (x.size() > 2 || encoding.vocabulary > 0) && input.size() > 1;
  if (x != (is_sequence ? input.with(1, x[1]) : input)) {
    fail(ErrorCode::data, arrays.x.name, "the model takes inputs of shape {}, and these are {}", input,
         arrays.x.shape);
  }
  if (encoding.vocabulary > 0 && !arrays.x.is_integer) {
    fail(ErrorCode::data, arrays.x.name, "the model takes integer token ids, and these are floats");
  }
  if (!arrays.y) return;
  if (!arrays.class_names.empty() && !encoding.classifies())
    fail(ErrorCode::data, arrays.y.name, "its subfolders are classes, but the model predicts numbers");
  const Shape& output = encoding.output;
  Shape wanted(output.begin(), output.end() - encoding.classifies());
  if (is_sequence && output.size() > 2 && output[1] == input[1]) wanted[1] = x[1];
  if (wanted != (encoding.classifies() ? label_shape(arrays.y) : batch_shape(arrays.y))) {
    fail(ErrorCode::data, arrays.y.name, "the model takes labels of shape {}, and these are {}", wanted,
         arrays.y.shape);
  }
}

}  // namespace xtape::data
