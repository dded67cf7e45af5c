// What can be read off a plan: its tensors, its memory and its table.
#include <algorithm>
#include <array>
#include <numeric>

#include <xtape/check.hpp>
#include <xtape/detail/numerals.hpp>
#include <xtape/plan.hpp>
#include <xtape/runtime.hpp>

#include "planning.hpp"

namespace xtape {
namespace {

/// Calls visit(layer, index, name) depth first, with dotted indices and names: "2.0", "n2.n0".
template <class Visit>
void walk_plan(const std::vector<LayerPlan>& layers, const Visit& visit, const std::string& outer_index = "",
               const std::string& outer_name = "") {
  for (size_t i = 0; i < layers.size(); ++i) {
    const std::string index = outer_index + std::to_string(i), name = outer_name + layers[i].name;
    visit(layers[i], index, name);
    walk_plan(layers[i].children, visit, index + '.', name + '.');
  }
}

double values_per_example(const Shape& shape) {
  return std::accumulate(shape.begin() + 1, shape.end(), 1.0, std::multiplies<>());
}

double values_kept(const std::vector<LayerPlan>& layers) {
  double values = 0;
  for (const LayerPlan& layer : layers) {
    values += values_per_example(layer.output) + values_per_example(layer.output.with(-1, layer.scratch)) +
              values_kept(layer.children);
  }
  return values;
}

/// An ensemble's other members are the same again.
std::vector<LayerPlan> with_one_member(std::vector<LayerPlan> layers) {
  for (LayerPlan& layer : layers) {
    if (layer.operation == "ensemble" && layer.children.size() > layer.layer_count) {
      layer.operation += fmt::format(" of {}", layer.children.size() / layer.layer_count);
      layer.children.resize(layer.layer_count);
    }
    layer.children = with_one_member(std::move(layer.children));
  }
  return layers;
}

using SummaryRow = std::array<std::string, 5>;

std::string aligned(const std::vector<SummaryRow>& rows) {
  std::array<size_t, 4> widths{};  // the last column is not padded
  for (const SummaryRow& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const SummaryRow& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) text += fmt::format("{:{}}  ", row[i], widths[i]);
    text += row.back() + '\n';
  }
  return text;
}

}  // namespace

std::string detail::with_batch(const Shape& shape) {
  return shape[0] == -1 ? to_string(shape).replace(1, 2, "B") : to_string(shape);
}

std::vector<TensorPlan> NetworkPlan::tensors() const {
  std::vector<TensorPlan> all;
  walk_plan(layers_, [&](const LayerPlan& layer, const std::string&, const std::string& name) {
    for (const TensorPlan& own : layer.tensors)
      all.push_back({name + '.' + own.name, own.shape, own.is_parameter});
  });
  return all;
}

bool NetworkPlan::has(std::string_view operation) const {
  bool found = false;
  walk_plan(layers_,
            [&](const LayerPlan& layer, const auto&, const auto&) { found |= layer.operation == operation; });
  return found;
}

double NetworkPlan::parameter_bytes() const {
  return static_cast<double>(parameter_count_) * size_of(dtype());
}

double NetworkPlan::activation_bytes(int64_t batch) const {
  return (values_per_example(input()) + values_kept(layers_)) * batch * size_of(dtype());
}

int64_t NetworkPlan::inference_batch() const {
  constexpr double ample_bytes = 32 << 20;  // about a last-level cache
  constexpr double ample_rows = 1024;       // by then a call's fixed cost no longer shows
  const double row_bytes = activation_bytes(1);
  require(row_bytes <= static_cast<double>(memory_limit()), "predict",
          "one row's activations take {:.0f} MB, past the memory limit of {} MB", row_bytes / 1e6,
          memory_limit() / 1'000'000);
  return static_cast<int64_t>(std::clamp(ample_bytes / (row_bytes + 1), 1.0, ample_rows));
}

bool NetworkPlan::streams() const { return std::ranges::all_of(layers_, &LayerPlan::streams); }

std::string NetworkPlan::summary(DType shown) const {
  using detail::with_batch;
  std::vector<SummaryRow> rows{{"index", "name", "operation", "input shapes", "output shapes"}};
  walk_plan(with_one_member(layers_),
            [&](const LayerPlan& layer, const std::string& index, const std::string& name) {
              rows.push_back({index, name, layer.operation, "x=" + with_batch(layer.input),
                              "out=" + with_batch(layer.output)});
            });
  return fmt::format("Network: {} -> {}  dtype={}\n{}\nParameters: {}", with_batch(input()),
                     with_batch(output()), shown, aligned(rows), detail::grouped(parameter_count_));
}

}  // namespace xtape
