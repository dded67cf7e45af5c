#include <xtape/tabular.hpp>

#include <algorithm>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/registry.hpp>

#include "description/planning.hpp"

namespace xtape {
namespace {

/// Edges for bins of about equal counts. No value counts for more than one bin, so that a column of mostly
/// zeros keeps bins for its other values.
std::vector<double> quantile_edges(std::vector<double> values, int64_t bins) {
  std::ranges::sort(values);
  for (size_t before = 0; before != values.size();) {  // dropping copies makes the bins smaller
    before = values.size();
    const size_t most_copies = std::max<size_t>(before / bins, 1);
    std::vector<double> counted;
    for (size_t i = 0; i < before; ++i)
      if (i < most_copies || values[i] != values[i - most_copies]) counted.push_back(values[i]);
    values = std::move(counted);
  }
  std::vector<double> edges;
  for (int64_t edge = 0; edge <= bins; ++edge) edges.push_back(values[edge * (values.size() - 1) / bins]);
  return edges;
}

void check_numbers(const Shape& input, int64_t numbers) {
  require(input.size() == 2 && input[1] >= numbers, "number_embedding",
          "expected [B, D] with at least {} inputs, got {}", numbers, input);
}

void check_windows(const Shape& input, int64_t targets, int64_t skip) {
  require(input.size() == 3 && skip >= 0 && input[2] - targets >= skip, "relative",
          "expected windows [B, T, D] with {} targets and then {} inputs to skip, got {}", targets, skip,
          input);
}

Tensor last_row(const Tensor& windows) {
  return slice(windows, 1, windows.shape()[1] - 1, windows.shape()[1]);
}

}  // namespace

NumberEmbedding::NumberEmbedding(int64_t numbers, const NumberEmbeddingOptions& options) {
  constexpr double span = 5;  // in deviations: it holds 99% of a bell curve
  const int64_t bins = checked_size("number_embedding", "bins", options.bins);
  weight = uniform_parameter({checked_size("number_embedding", "numbers", numbers),
                              checked_size("number_embedding", "width", options.width), bins},
                             1 / std::sqrt(bins));
  const Shape each_bin = detail::Planning::allocated({numbers, bins, 1});
  slopes = full(each_bin, bins / span);
  centres = empty(each_bin);
  if (centres.size() > 0) centres.assign(unsqueeze((arange(bins) + 0.5) * (span / bins) - span / 2, 1));
}

NumberEmbedding NumberEmbedding::from_call(LayerCall& call) {
  const int64_t numbers = call.is_none("numbers") ? call.width() : call.integer("numbers");
  check_numbers(call.input, numbers);
  NumberEmbedding layer(numbers, {.width = call.integer("width"), .bins = call.integer("bins")});
  call.set_width(call.width() + numbers * call.integer("width"));
  call.scratch = numbers * call.integer("bins");
  return layer;
}

void NumberEmbedding::adapt(const Tensor& x) {
  const int64_t numbers = centres.shape()[0], bins = centres.shape()[1];
  check_numbers(x.shape(), numbers);
  require(x.size() > 0 && all_finite(x), "number_embedding",
          "expected some rows of finite numbers to adapt to");
  constexpr double narrowest = 1e-6;  // a narrower bin would tell apart mere rounding
  const Tensor columns = transpose(x).to(DType::float64);
  const int64_t rows = x.shape()[0];
  std::vector<double> middles, steepness;
  for (int64_t number = 0; number < numbers; ++number) {
    const double* column = columns.data<double>() + number * rows;
    const std::vector<double> edges = quantile_edges({column, column + rows}, bins);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const double size = edges[bin + 1] - edges[bin];
      middles.push_back(edges[bin] + size / 2);
      steepness.push_back(size > narrowest ? 1 / size : 0);
    }
  }
  centres.assign(Tensor(middles, centres.shape()).to(centres.dtype()));
  slopes.assign(Tensor(steepness, slopes.shape()).to(slopes.dtype()));
}

Tensor NumberEmbedding::forward(const Tensor& x) const {
  const int64_t numbers = weight.shape()[0];
  check_numbers(x.shape(), numbers);
  // With the batch as the last axis, every loop runs along it.
  const Tensor columns = unsqueeze(transpose(slice(x, 1, 0, numbers)), 1);
  const Tensor ramps = clamp((columns - centres) * slopes, -0.5, 0.5);
  return concat({x, transpose(flatten(matmul(weight, ramps), 0, 1))}, 1);
}

void NumberEmbedding::members(Members& m) {
  m("weight", weight);
  m.buffer("centres", centres);
  m.buffer("slopes", slopes);
}

LinearPath::LinearPath(int64_t in, int64_t out, Sequential layers)
    : Sequential(std::move(layers)), linear(in, out), shift(zeros(detail::Planning::allocated({out}))) {
  for (const Tensor& parameter : linear.parameters()) parameter.assign(zeros({}));
}

LinearPath LinearPath::from_call(LayerCall& call) {
  Sequential layers = Sequential::from_call(call);
  require(call.output == call.input.with(-1, call.output.back()), "linear_path",
          "its layers may change only the width, but they turn {} into {}", call.input, call.output);
  return {call.width(), call.output.back(), std::move(layers)};
}

Tensor LinearPath::forward(const Tensor& x) const {
  return shares[0] * Sequential::forward(x) + shares[1] * linear(x) + shift;
}

void LinearPath::members(Members& m) {
  Sequential::members(m);
  m("linear", linear);
  m.buffer("shares", shares);
  m.buffer("shift", shift);
}

Relative::Relative(int64_t targets, Sequential layers, const RelativeOptions& options)
    : Sequential(std::move(layers)),
      units(ones(detail::Planning::allocated({checked_size("relative", "targets", targets)}))),
      options_(options) {}

Relative Relative::from_call(LayerCall& call) {
  const int64_t targets = checked_size("relative", "targets", call.integer("targets"));
  const RelativeOptions options{call.integer("skip"), call.flag("level"), call.flag("rescale")};
  check_windows(call.input, targets, options.skip);
  call.output = {call.input[0], call.input[1] * (call.width() - options.skip)};
  call.streams = false;
  Sequential layers = Sequential::from_call(call);
  require(call.output.size() == 2 && call.output[1] % targets == 0, "relative",
          "its layers must give {} values for each step ahead, but they give {}", targets, call.output);
  return {targets, std::move(layers), options};
}

void Relative::adapt(const Tensor& x) {
  check_windows(x.shape(), units.size(), options_.skip);
  const Tensor past = slice(x, 2, 0, units.size()), usual = mean(abs(past - last_row(past)), {0, 1});
  units.assign(where(usual > 0, usual, 1).to(units.dtype()));
}

Relative::Frame Relative::frame(const Tensor& x) const {
  constexpr double least_unit = 1e-4;  // of the usual one: a flat window still has a unit
  const int64_t targets = units.size();
  check_windows(x.shape(), targets, options_.skip);
  const Tensor past = slice(x, 2, 0, targets), origin = last_row(past), changes = past - origin;
  const Tensor unit = options_.rescale ? mean(abs(changes), 1, true) + least_unit * units : units;
  Tensor seen = changes / unit;
  // The last change is always 0, so the level can take its place.
  if (options_.level) seen = concat({slice(seen, 1, 0, x.shape()[1] - 1), origin}, 1);
  if (const int64_t others = targets + options_.skip; others < x.shape()[2])
    seen = concat({seen, slice(x, 2, others, x.shape()[2])}, 2);
  return {flatten(seen, 1), origin, unit};
}

Tensor Relative::forward(const Tensor& x) const {
  const auto [inputs, origin, unit] = frame(x);
  const Tensor changes = Sequential::forward(inputs);
  return flatten(origin + unit * reshape(changes, {-1, changes.shape()[1] / units.size(), units.size()}), 1);
}

void Relative::members(Members& m) {
  Sequential::members(m);
  m.buffer("units", units);
}

}  // namespace xtape
