// Merging traces into a graph. xtape's shapes are plain numbers, so how a call depends on them is read off
// the differences between its traces.
#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include <xtape/check.hpp>
#include <xtape/detail/graph.hpp>

namespace xtape::exporting {
namespace {

/// A result with more elements is worked out in advance only if the file does not grow by it: a mask that is
/// made from two short ranges stays an operation.
constexpr int64_t most_precomputed_elements = 1 << 16;
/// Enough for batch · height · width.
constexpr size_t most_extents_in_rule = 3;

using Samples = std::vector<long double>;  // one for each trace

[[noreturn]] void refuse_size(const Node& node) {
  fail(ErrorCode::constraint, node.place,
       "cannot be exported: it depends on the input's size in a way that a graph cannot follow");
}

/// Extents and positions may follow the input's size. Axes and the settings of windows may not.
bool differ_in_sizes_alone(trace::Attributes a, const trace::Attributes& b) {
  if (a.sizes.size() != b.sizes.size()) return false;
  a.sizes = b.sizes;
  return a == b;
}

/// The rule that the samples, raised to `power`, are a straight line in `product`. The line goes through the
/// two furthest points, and there is no rule unless all the others are on it.
std::optional<SizeRule> fit_line(const Samples& product, Samples samples, int power, bool is_whole) {
  for (long double& sample : samples) sample = std::pow(sample, power);
  const auto [least, most] = std::ranges::minmax_element(product);
  if (*least == *most) return {};
  const long double low = samples[least - product.begin()],
                    scale = (samples[most - product.begin()] - low) / (*most - *least),
                    offset = low - scale * *least;
  if (!std::isfinite(scale) || (is_whole && scale != std::round(scale))) return {};
  const long double tolerance = is_whole ? 0 : 1e-6;  // a few roundings to float32
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!(std::abs(scale * product[i] + offset - samples[i]) <=
          tolerance * (std::abs(samples[i]) + std::abs(low))))
      return {};
  }
  return SizeRule{{}, scale, offset, power};
}

class Merger {
 public:
  explicit Merger(const std::vector<Graph>& traces) : traces_(traces) {}

  Graph run() {
    const Graph& first = traces_.front();
    std::vector<int> same_as;  // for each node, the one that stands for it: itself, unless it changes nothing
    for (size_t id = 0; id < first.nodes.size(); ++id) {
      Node node = compared(id);
      for (int& input : node.inputs) input = same_as[input];
      const std::optional<int> unchanged = passed_through(node);
      same_as.push_back(unchanged.value_or(id));
      if (!unchanged) settle(node, id);
      graph_.nodes.push_back(std::move(node));
    }
    for (const Graph& other : traces_) {
      if (other.outputs != first.outputs) refuse_size(other.nodes.back());
    }
    for (const int output : first.outputs) graph_.outputs.push_back(same_as[output]);
    return without_unused(std::move(graph_));
  }

 private:
  /// The first trace's node, once all the others are seen to take the same step.
  Node compared(size_t id) const {
    Node node = traces_.front().nodes[id];
    for (const Graph& trace : traces_) {
      if (id >= trace.nodes.size()) refuse_size(node);
      const Node& other = trace.nodes[id];
      if (other.primitive != node.primitive || other.inputs != node.inputs || other.dtype != node.dtype ||
          other.shape.size() != node.shape.size() ||
          !differ_in_sizes_alone(other.attributes, node.attributes))
        refuse_size(node);
      node.shapes.push_back(other.shape);
    }
    return node;
  }

  /// The input that a node gives back as it is, if it does.
  std::optional<int> passed_through(const Node& node) const {
    const auto is_one = [&](size_t i) {
      const Node& operand = graph_.input_of(node, i);
      return operand.primitive == Primitive::constant && operand.value.size() == 1 &&
             operand.value.item() == 1;
    };
    const auto is = [&](Primitive primitive) { return node.primitive == primitive; };
    const bool is_idle =
        is(Primitive::reshape) || is(Primitive::broadcast) ||
        (is(Primitive::slice) && !node.varies(node.attributes.axis)) ||
        (is(Primitive::pad) && std::ranges::all_of(node.attributes.sizes, std::logical_not())) ||
        (is(Primitive::multiply) && is_one(1)) || (is(Primitive::where) && is_one(0));
    const size_t given = is(Primitive::where) ? 1 : 0;
    if (!is_idle || graph_.input_of(node, given).shapes != node.shapes) return {};
    return node.inputs[given];
  }

  /// Gives rules to the sizes that vary, and makes the node a constant if nothing does.
  void settle(Node& node, size_t id) {
    const auto samples_of = [&](const auto& number_of) {
      Samples samples;
      for (const Graph& trace : traces_) samples.push_back(number_of(trace.nodes[id]));
      return samples;
    };
    const auto has_this_value = [&](const Graph& one) {
      return trace::same_bits(one.nodes[id].value, node.value);
    };
    if (node.primitive == Primitive::constant && !std::ranges::all_of(traces_, has_this_value)) {
      if (!all_equal(node.shapes) || node.value.size() != 1) refuse_size(node);
      node.primitive = Primitive::number;
      node.rules[0] = rule_for(node, samples_of([](const Node& one) { return one.value.item(); }),
                               node.dtype == DType::int64);
    }
    std::vector<int64_t>& sizes = node.attributes.sizes;
    std::map<size_t, Samples> varying;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const Samples samples = samples_of([&](const Node& one) { return one.attributes.sizes[i]; });
      if (!all_equal(samples)) varying[i] = samples;
    }
    if (node.primitive == Primitive::reshape && varying.size() == 1) {
      sizes[varying.begin()->first] = -1;  // which the reshape infers
    } else {
      for (const auto& [i, samples] : varying) node.rules[i] = rule_for(node, samples, true);
    }
    if (varying.empty() && can_precompute(node)) {
      node.primitive = Primitive::constant;
      node.inputs.clear();
    }
    for (int axis = 0; axis < node.shape.size(); ++axis) {
      const std::vector<int64_t> extents = node.extents(axis);
      if (node.varies(axis) && seen_extents_.insert(extents).second)
        extents_.push_back({{static_cast<int>(id), axis}, {extents.begin(), extents.end()}});
    }
  }

  bool can_precompute(const Node& node) const {
    if (!node.value.defined() || !node.rules.empty()) return false;
    int64_t replaced = 0;
    for (const int input : node.inputs) {
      if (graph_.nodes[input].primitive != Primitive::constant) return false;
      replaced += graph_.nodes[input].value.size();
    }
    return node.inputs.empty() || node.value.size() <= std::max(replaced, most_precomputed_elements);
  }

  /// The simplest rule. Powers are for factors such as 1 / n and 1 / √n.
  SizeRule rule_for(const Node& node, const Samples& samples, bool is_whole) const {
    for (size_t count = 1; count <= most_extents_in_rule; ++count) {
      for (const int power : is_whole ? std::vector{1} : std::vector{1, -1, 2, -2}) {
        if (power % 2 == 0 && std::ranges::min(samples) < 0) continue;
        const auto fit = [&](const Samples& product) { return fit_line(product, samples, power, is_whole); };
        if (const auto rule = search(Samples(samples.size(), 1), 0, count, fit)) return *rule;
      }
    }
    refuse_size(node);
  }

  /// Tries `product` times each choice of `count` extents, from the `first` on.
  template <class Fit>
  std::optional<SizeRule> search(const Samples& product, size_t first, size_t count, const Fit& fit) const {
    if (count == 0) return fit(product);
    for (size_t i = first; i < extents_.size(); ++i) {
      Samples longer = product;
      std::ranges::transform(product, extents_[i].second, longer.begin(), std::multiplies());
      std::optional<SizeRule> rule = search(longer, i, count - 1, fit);
      if (!rule) continue;
      rule->extents.push_back(extents_[i].first);
      return rule;
    }
    return {};
  }

  const std::vector<Graph>& traces_;
  Graph graph_;
  /// The extents of the nodes so far that vary, each in a way of its own. Rules are made of these.
  std::vector<std::pair<Extent, Samples>> extents_;
  std::set<std::vector<int64_t>> seen_extents_;
};

}  // namespace

Graph merge(const std::vector<Graph>& traces) { return Merger(traces).run(); }

}  // namespace xtape::exporting
