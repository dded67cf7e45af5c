#include <xtape/encoding.hpp>

#include <algorithm>

#include <xtape/arrays.hpp>
#include <xtape/check.hpp>
#include <xtape/nn.hpp>

#include "encoded_rows.hpp"
#include "kinds.hpp"

namespace xtape {

int64_t Feature::width() const {
  return (type == Type::category ? std::ssize(categories) + pooled : 1 + 2 * std::ssize(periods)) + indicator;
}

std::string Feature::title() const { return lead == 0 ? name : fmt::format("{}+{}", name, lead); }

namespace {

/// A field of the targets for each of `width` outputs: a series repeats its targets for each step ahead.
template <class Field>
Tensor for_each_output(const std::vector<Feature>& targets, int64_t width, Field Feature::*field) {
  pool::Vector<double> values(width);
  for (int64_t i = 0; i < width; ++i) values[i] = targets[i % targets.size()].*field;
  return {values, {width}};
}

}  // namespace

Tensor Encoding::decode_targets(const Tensor& y) const {
  const Tensor wide = detach(y).to(DType::float64);
  if (targets.empty()) return wide.clone();
  const auto each = [&](auto field) { return for_each_output(targets, wide.shape().back(), field); };
  Tensor values = wide * each(&Feature::scale) + each(&Feature::mean);
  if (std::ranges::none_of(targets, &Feature::knee)) return values;
  const Tensor knees = each(&Feature::knee);
  return where(knees, knees * sinh(values), values);
}

Tensor Encoding::decode(const Tensor& outputs) const {
  if (classifies()) return softmax(detach(outputs).to(DType::float64));
  Tensor values = decode_targets(outputs);
  if (std::ranges::none_of(targets, &Feature::non_negative)) return values;
  return where(for_each_output(targets, values.shape().back(), &Feature::non_negative), maximum(values, 0),
               values);
}

std::vector<int64_t> Encoding::offsets() const {
  const pool::Vector<int64_t> starts = data::input_offsets(inputs);
  return {starts.begin(), starts.end() - 1};
}

Tensor Encoding::guess(const Batch& batch, DType dtype) const {
  if (!classifies()) return kind == DataKind::series ? batch["last value"] : zeros(batch.y.shape(), dtype);
  constexpr double least_share = 1e-9;  // keeps the logit of an absent class finite
  std::vector<double> logits = class_shares;
  logits.resize(classes.size());
  for (double& logit : logits) logit = std::log(std::max(logit, least_share));
  Shape shape = batch.y.shape();
  shape.push_back(std::ssize(classes));
  return broadcast_to(Tensor(logits, {logits.size()}).to(dtype), shape);
}

std::string Encoding::guess_name() const {
  return classifies() ? "the commonest class" : kind == DataKind::series ? "the last value" : "the mean";
}

std::vector<std::string> Encoding::output_names() const {
  std::vector<std::string> names;
  if (has_columns()) {
    for (int64_t step = 1; step <= std::max<int64_t>(horizon, 1); ++step) {
      for (const Feature& target : targets) {
        names.push_back(kind == DataKind::series ? fmt::format("{}+{}", target.name, step) : target.name);
      }
    }
    return names;
  }
  if (classifies() || output.back() == 1) return {classifies() ? "label" : "y"};
  for (int64_t i = 0; i < output.back(); ++i) names.push_back(fmt::format("y{}", i));
  return names;
}

}  // namespace xtape
