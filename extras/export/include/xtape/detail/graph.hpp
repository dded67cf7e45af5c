// A call as one graph of primitives that holds for any size of input. Both formats are written from it.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include <xtape/detail/trace.hpp>

namespace xtape::exporting {

using trace::Primitive;
using Call = std::function<Tensor(const std::vector<Tensor>&)>;

/// The size of one axis of one node's result.
struct Extent {
  int node, axis;
};

/// How a number follows the input's size: raised to `power`, it is scale · (the product of the extents) +
/// offset. So 1 / √length has the power -2, and length - 1 the offset -1.
struct SizeRule {
  std::vector<Extent> extents;
  long double scale, offset;
  int power;
};

struct Node : trace::Node {
  std::vector<Shape> shapes = {};  // in each of the traces
  /// For those of the sizes that vary, by their place. A `number` has one rule, for its value.
  std::map<size_t, SizeRule> rules = {};

  /// The extent on one axis in each of the traces.
  std::vector<int64_t> extents(int axis) const;
  bool varies(int axis) const;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<int> outputs;

  const Node& input_of(const Node& node, size_t i) const { return nodes[node.inputs[i]]; }
};

template <class Range>
bool all_equal(const Range& range) {
  return std::ranges::adjacent_find(range, std::not_equal_to()) == range.end();
}

/// Drops the nodes that no output needs, except for the inputs, and numbers the rest anew.
Graph without_unused(Graph graph);

/// One trace, without the nodes that no output needs.
Graph trace_once(const Call& call, const std::vector<Tensor>& inputs, const trace::Options& options);

/// Joins the traces of one call at several sizes. What is the same in all becomes a constant, and a number
/// that differs gets a rule. E_CONSTRAINT if there is none, or if the traces took different steps.
Graph merge(const std::vector<Graph>& traces);

/// Traces a call at other extents too, along the examples' first `free_axes` axes. An axis stays fixed if the
/// call refuses other extents, or if the graph cannot follow them; for the batch, that is an error.
Graph trace_at_any_size(const Call& call, const std::vector<Tensor>& examples, int free_axes,
                        const trace::Options& options);

}  // namespace xtape::exporting
