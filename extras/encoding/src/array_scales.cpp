// The means and scales of an array's values.
#include <algorithm>

#include <fmt/format.h>

#include <xtape/detail/text.hpp>

#include "arrays.hpp"
#include "scales.hpp"

namespace xtape::data {
namespace {

/// Calls `visit(position, value)` with each value in `rows`, where the positions go round from 0 to `width`.
template <class Visit>
void for_each_value(const Arrays& arrays, const Array& array, const Indices& rows, size_t width,
                    Visit visit) {
  arrays.for_each_row(array, rows, [&](int64_t, std::span<const double> values) {
    for (size_t first = 0; first < values.size(); first += width) {
      for (size_t i = 0; i < width; ++i) visit(i, values[first + i]);
    }
  });
}

/// For each position, from an even sample of the rows.
std::vector<Fence> find_fences(const Arrays& arrays, const Indices& train, size_t width) {
  constexpr size_t fewest_rows = 64, ample_values = 1 << 20;
  const size_t row_values = arrays.x.shape.row_elements();
  const size_t wanted = std::max(fewest_rows, std::min(fence_sample * width, ample_values) / row_values);
  Indices rows;
  Leaps leap(train.size(), wanted);
  for (size_t i = 0; i < train.size(); i += leap()) rows.push_back(train[i]);
  std::vector<Values> samples(width);
  for_each_value(arrays, arrays.x, rows, width, [&](size_t i, double value) { samples[i].push_back(value); });
  std::vector<Fence> fences(width);
  std::ranges::transform(samples, fences.begin(), [](const Values& sample) {
    return fence_around(sample, count_up(0, std::ssize(sample)));
  });
  return fences;
}

}  // namespace

std::vector<Feature> fit_scales(const Arrays& arrays, const Array& array, const Indices& train) {
  const bool shared =
      array.shape.size() == 1 || array.is_bytes || (array.shape.size() == 2 && arrays.is_padded(array));
  std::vector<Moments> moments(shared ? 1 : array.shape.back());
  const bool may_be_wild = &array == &arrays.x && !array.is_bytes;
  const std::vector<Fence> fences =
      may_be_wild ? find_fences(arrays, train, moments.size()) : std::vector<Fence>(moments.size());
  for_each_value(arrays, array, train, moments.size(), [&](size_t i, double value) {
    if (fences[i].holds(value)) moments[i].add(value);
  });
  std::vector<Feature> features;
  features.reserve(moments.size());
  for (const Moments& one : moments)
    features.push_back(one.feature("", array.is_float32 ? FLT_EPSILON : DBL_EPSILON));
  return features;
}

void note_far_values(const Arrays& arrays, const Encoding& encoding, Notes& notes) {
  if (encoding.inputs.empty() || arrays.x.is_bytes) return;
  std::vector<Fence> fences(encoding.inputs.size());
  std::ranges::transform(encoding.inputs, fences.begin(), familiar_values);
  int64_t count = 0;
  double first = 0;
  for_each_value(arrays, arrays.x, count_up(0, arrays.rows()), fences.size(), [&](size_t i, double value) {
    if (!fences[i].holds(value) && count++ == 0) first = value;
  });
  if (count > 0)
    notes.push_back(
        fmt::format("{}: {} far outside the usual range (the first is {:g}), taken as less extreme",
                    arrays.x.name, counted(count, "value"), first));
}

}  // namespace xtape::data
