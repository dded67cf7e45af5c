// The rows of arrays as examples.
#include <algorithm>
#include <unordered_map>

#include <xtape/check.hpp>
#include <xtape/detail/cells.hpp>
#include <xtape/detail/input_formulas.hpp>
#include <xtape/detail/text.hpp>
#include <xtape/ops.hpp>

#include "arrays.hpp"
#include "encoded_rows.hpp"
#include "scales.hpp"

namespace xtape::data {
namespace {

/// Standardises along the last axis. Inputs are softly clipped; targets never are.
class Scaler {
 public:
  Scaler(const std::vector<Feature>& features, bool clips, DType dtype) : clips_(clips), dtype_(dtype) {
    for (const Feature& feature : features) means_.push_back(feature.mean), scales_.push_back(feature.scale);
  }

  Tensor operator()(const Tensor& given) const {
    const Tensor raw = given.rank() == 1 ? unsqueeze(given, 1) : given;
    if (means_.empty()) return raw.to(dtype_);
    Tensor out = empty(raw.shape(), dtype_);
    const Tensor wide = raw.to(DType::float64);
    detail::with_float(dtype_,
                       [&]<class T>(T) { run(wide.data<double>(), out.size(), out.mutable_data<T>()); });
    return out;
  }

 private:
  template <class T>
  void run(const double* raw, int64_t size, T* out) const {
    const size_t width = means_.size();
    for (size_t i = 0, f = 0; i < static_cast<size_t>(size); ++i, f = f + 1 == width ? 0 : f + 1) {
      out[i] = static_cast<T>(clips_ ? inputs::standardise(raw[i], means_[f], scales_[f])
                                     : (raw[i] - means_[f]) / scales_[f]);
    }
  }

  pool::Vector<double> means_, scales_;
  bool clips_;
  DType dtype_;
};

/// Overwrites the padding of [B, T, ...], which may hold anything, with zeros.
void clear_padding(const Tensor& batch, const Tensor& lengths) {
  const int64_t steps = batch.shape()[1];
  const std::span<std::byte> bytes = batch.mutable_bytes();
  for (int64_t row = 0; row < lengths.size(); ++row) {
    const size_t row_bytes = bytes.size() / lengths.size();
    const auto padding =
        bytes.subspan(row * row_bytes, row_bytes).subspan(lengths.data<int64_t>()[row] * (row_bytes / steps));
    std::fill(padding.begin(), padding.end(), std::byte{0});
  }
}

/// The class that each value of the labels stands for.
std::unordered_map<double, int64_t> class_indices(const Arrays& arrays, const Encoding& encoding) {
  std::unordered_map<double, int64_t> indices = {{ignored_target, ignored_target}};
  for (size_t place = 0; place < arrays.class_names.size(); ++place) {
    const auto known = std::ranges::find(encoding.classes, arrays.class_names[place]);
    if (known == encoding.classes.end()) {
      fail(ErrorCode::data, arrays.y.name, "the class {} is unseen; the model's classes are {}",
           shown(arrays.class_names[place]), shown(encoding.classes));
    }
    indices[static_cast<double>(place)] = known - encoding.classes.begin();
  }
  if (!arrays.class_names.empty()) return indices;
  for (size_t i = 0; i < encoding.classes.size(); ++i) {
    const Cell label = read_cell(encoding.classes[i]);  // a program may have named its classes in words
    indices.emplace(label.is_number() ? label.value : static_cast<double>(i), i);
  }
  return indices;
}

/// Every label as its class's index, and padding as the target that losses ignore.
Tensor encode_labels(const Arrays& arrays, const Encoding& encoding) {
  const std::unordered_map<double, int64_t> indices = class_indices(arrays, encoding);
  const int64_t width = arrays.y.shape.row_elements();
  Tensor all = full(width == 1 && encoding.output.size() == 2 ? Shape{arrays.rows()} : arrays.y.shape,
                    ignored_target, DType::int64);
  int64_t* out = all.mutable_data<int64_t>();
  arrays.for_each_row(arrays.y, count_up(0, arrays.rows()), [&](int64_t row, std::span<const double> labels) {
    for (size_t i = 0; i < labels.size(); ++i) {
      if (!indices.contains(labels[i])) {
        fail(ErrorCode::data, arrays.y.name, "row {} has the unseen label {}; the model's classes are {}",
             row, labels[i], shown(encoding.classes));
      }
      out[row * width + i] = indices.at(labels[i]);
    }
  });
  return all;
}

/// Bytes have so few values that looking each one up is quicker than scaling it.
constexpr int64_t least_byte = -128, past_bytes = 256;

Tensor looked_up(const Tensor& bytes, const Tensor& table) {
  Tensor out = empty(bytes.shape(), table.dtype());
  detail::with_float(table.dtype(), [&]<class T>(T) {
    std::transform(bytes.data<int64_t>(), bytes.data<int64_t>() + bytes.size(), out.mutable_data<T>(),
                   [scaled = table.data<T>()](int64_t byte) { return scaled[byte - least_byte]; });
  });
  return out;
}

auto gather_inputs(const Arrays& arrays, const Encoding& encoding, DType dtype) {
  const Scaler scaler(encoding.inputs, true, encoding.vocabulary > 0 ? DType::int64 : dtype);
  const bool is_image = arrays.x.is_bytes && arrays.x.shape.size() > 1 && encoding.inputs.size() == 1;
  const Tensor table = is_image ? scaler(arange(least_byte, past_bytes, DType::int64)) : Tensor();
  return [x = arrays.x, lengths = arrays.lengths, scaler, table](Dataset::Rows rows) {
    Batch batch{.x = table.defined() ? looked_up(x.take(rows), table) : scaler(x.take(rows)),
                .lengths = lengths ? lengths.take(rows) : Tensor()};
    if (lengths) clear_padding(batch.x, batch.lengths);
    return batch;
  };
}

/// A row's one label, to stratify by; 0 where rows have several.
Values strata_of(const Arrays& arrays) {
  Values strata(arrays.rows());
  if (arrays.y.shape.elements() != arrays.rows() || arrays.is_padded(arrays.y)) return strata;
  arrays.for_each_row(arrays.y, count_up(0, arrays.rows()),
                      [&](int64_t row, auto labels) { strata[row] = labels[0]; });
  return strata;
}

}  // namespace

Prepared prepare_arrays(const Request& request) {
  const DataOptions& options = request.options;
  const Arrays arrays(request.source);
  require(static_cast<bool>(arrays.y), arrays.x.name, "an array needs its labels: give {}, or {} with {}",
          option("labels"), option("valid.labels"), option("valid"));
  if (arrays.rows() == 0) fail(ErrorCode::data, arrays.x.name, "the array has no rows");
  const bool classifies =
      request.given != nullptr ? request.given->classifies() : labels_are_classes(arrays, options);
  Prepared out;
  Values strata = strata_of(arrays);
  Indices rows = count_up(0, arrays.rows());
  if (!classifies && request.for_training && (request.given == nullptr || request.given->rules > 1)) {
    const Indices wild = remove_wild_targets(strata);
    std::erase_if(rows, [&](int64_t row) { return std::isnan(strata[row]); });
    if (!wild.empty())
      out.notes.push_back(fmt::format("skipped {} whose label is far beyond all others; the first is row {}",
                                      counted(std::ssize(wild), "row"), wild[0]));
  }
  Split split = split_rows(rows, strata, classifies, request);
  out.encoding =
      request.given != nullptr ? *request.given : fit_arrays(arrays, options, split.train, out.notes);
  check_arrays(arrays, out.encoding);
  note_far_values(arrays, out.encoding, out.notes);

  const Tensor classes = classifies ? encode_labels(arrays, out.encoding) : Tensor();
  const auto gather = [inputs = gather_inputs(arrays, out.encoding, options.dtype), classes,
                       labels = arrays.y, scaler = Scaler(out.encoding.targets, false, options.dtype),
                       padded = arrays.is_padded(arrays.y)](Dataset::Rows rows) {
    Batch batch = inputs(rows);
    batch.y = classes.defined() ? take_rows(classes, rows) : scaler(labels.take(rows));
    if (padded && !classes.defined()) clear_padding(batch.y, batch.lengths);
    return batch;
  };
  const Dataset all(arrays.rows(), gather, [arrays] { return arrays.checksum(); });
  out.train = all.subset(std::move(split.train));
  out.valid = all.subset(std::move(split.valid));
  return out;
}

Queries array_queries(const DataSource& source, const Encoding& encoding, DType dtype, Notes* notes) {
  const Arrays arrays({source.data,
                       {},
                       source.lengths,
                       {.x = source.tensors.x, .lengths = source.tensors.lengths},
                       source.images});
  check_arrays(arrays, encoding);
  if (notes != nullptr) note_far_values(arrays, encoding, *notes);
  return {{arrays.rows(), gather_inputs(arrays, encoding, dtype)}};
}

Tensor with_array_queries(const Batch& tensors, const Encoding& encoding, DType dtype,
                          const std::function<Tensor(const Queries&)>& use) {
  const Arrays arrays({.tensors = tensors});
  check_arrays(arrays, encoding);
  const auto gather = gather_inputs(arrays, encoding, dtype);
  return use({{arrays.rows(), std::cref(gather)}});
}

}  // namespace xtape::data
