// What to make of arrays: whether they hold ids, numbers or classes, and whether they suit a model.
#include <cmath>
#include <map>
#include <set>

#include <xtape/check.hpp>
#include <xtape/detail/text.hpp>

#include "arrays.hpp"
#include "features.hpp"

namespace xtape::data {
namespace {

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
  for (const auto& [label, count] : seen) {
    const bool is_whole = label == std::round(label);
    encoding.classes.push_back(is_whole ? fmt::format("{:.0f}", label + 0.0)
                                        : fmt::format("{}", label));  // + 0.0 turns -0 into 0
    counts.push_back(count);
  }
  if (!arrays.class_names.empty()) encoding.classes = arrays.class_names;
  encoding.class_shares = class_shares(counts);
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
