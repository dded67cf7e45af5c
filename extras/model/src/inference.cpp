#include <xtape/detail/inference.hpp>

#include <xtape/arrays.hpp>
#include <xtape/check.hpp>
#include <xtape/detail/input_formulas.hpp>
#include <xtape/detail/queries.hpp>

namespace xtape::exporting {
namespace {

template <class T>
Tensor tensor_of(const std::vector<T>& values) {
  return {values, {values.size()}};
}

/// `x` at some positions of its last axis.
Tensor picked(const Tensor& x, const std::vector<int64_t>& positions) {
  const auto is_apart = [](int64_t a, int64_t b) { return b != a + 1; };
  if (std::ranges::adjacent_find(positions, is_apart) != positions.end())
    return index_select(x, -1, tensor_of(positions));
  return slice(x, -1, positions.front(), positions.back() + 1);
}

/// The network's inputs that come from one formula of a column and two settings.
struct Inputs {
  using Formula = Tensor (*)(const Tensor& values, const Tensor& first, const Tensor& second);
  Formula formula;
  std::vector<int64_t> columns = {}, places = {};
  std::vector<double> firsts = {}, seconds = {};

  void add(size_t column, int64_t place, double first = 0, double second = 0) {
    columns.push_back(static_cast<int64_t>(column)), places.push_back(place);
    firsts.push_back(first), seconds.push_back(second);
  }
};

Tensor standardised(const Tensor& values, const Tensor& means, const Tensor& scales) {
  return inputs::standardise(values, means, scales);
}

/// For a series' past targets [N, window, columns], which are not clipped. A gap takes the latest value
/// before it, or else the first: the values are packed together, and each position counts those up to itself.
Tensor with_gaps_filled(const Tensor& values, const Tensor& means, const Tensor& scales) {
  const Tensor missing = isnan(values), scaled = where(missing, 0, (values - means) / scales);
  const Tensor latest = maximum(cumsum(1 - missing, 1) - 1, 0).to(DType::int64);
  return gather(scatter_add(zeros_like(scaled), 1, latest, scaled), 1, latest);
}

Tensor encode_columns(const std::vector<Feature>& features, const Tensor& raw, DType dtype) {
  using T = const Tensor&;
  Inputs numbers{standardised}, past_targets{with_gaps_filled};
  Inputs sines{[](T values, T periods, T) { return inputs::season_sine(values, periods); }};
  Inputs cosines{[](T values, T periods, T) { return inputs::season_cosine(values, periods); }};
  Inputs categories{[](T values, T codes, T) { return equal(values, codes); }};
  Inputs indicators{[](T values, T, T) { return isnan(values); }};
  const auto offsets = data::input_offsets(features);
  for (size_t column = 0; column < features.size(); ++column) {
    const Feature& feature = features[column];
    int64_t place = offsets[column];
    if (feature.type == Feature::Type::category) {
      for (int64_t code = 0; code < feature.width() - feature.indicator; ++code)
        categories.add(column, place++, static_cast<double>(code));
    } else {
      (feature.clipped ? numbers : past_targets).add(column, place++, feature.mean, feature.scale);
      for (const double period : feature.periods)
        sines.add(column, place++, period), cosines.add(column, place++, period);
    }
    if (feature.indicator) indicators.add(column, place);
  }

  std::vector<Tensor> parts;
  std::vector<int64_t> order(offsets.back());
  for (int64_t made = 0;
       const Inputs* kind : {&past_targets, &numbers, &sines, &cosines, &categories, &indicators}) {
    if (kind->columns.empty()) continue;
    const Tensor values = picked(raw, kind->columns);
    parts.push_back(kind->formula(values, tensor_of(kind->firsts), tensor_of(kind->seconds)).to(dtype));
    for (const int64_t place : kind->places) order[place] = made++;
  }
  return picked(parts.size() == 1 ? parts[0] : concat(parts, -1), order);
}

Tensor encode(const Encoding& encoding, const Tensor& raw, DType dtype) {
  if (encoding.has_columns()) return encode_columns(encoding.inputs, raw, dtype);
  if (encoding.vocabulary > 0) return raw;
  if (encoding.inputs.empty()) return raw.to(dtype);
  std::vector<double> means, scales;
  for (const Feature& feature : encoding.inputs)
    means.push_back(feature.mean), scales.push_back(feature.scale);
  return standardised(raw.to(DType::float64), tensor_of(means), tensor_of(scales)).to(dtype);
}

}  // namespace

Tensor infer(const Model& model, const Tensor& raw, const Context& context) {
  const Encoding& encoding = model.encoding();
  const Tensor predictions =
      encoding.decode(model.network()(encode(encoding, raw, model.network().dtype()), context));
  return encoding.flat_labels ? flatten(predictions) : predictions;
}

Tensor raw_example(const Encoding& encoding, DType dtype) {
  const Shape shape = encoding.input.with(0, 1);
  if (encoding.has_columns()) return zeros(shape.with(-1, std::ssize(encoding.inputs)), DType::float64);
  return zeros(shape, encoding.vocabulary > 0 ? DType::int64 : dtype);
}

void require_finite_weights(const Module& module) {
  for (const auto& [name, weight] : module.named_parameters()) {
    if (!all_finite(weight)) fail(ErrorCode::numeric, "export", "the weights {} are not finite", name);
  }
}

}  // namespace xtape::exporting
