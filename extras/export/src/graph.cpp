#include <xtape/detail/graph.hpp>

namespace xtape::exporting {
namespace {

/// Calls `visit` with each of the node's references to another.
template <class Visit>
void for_each_reference(Node& node, Visit visit) {
  for (int& input : node.inputs) visit(input);
  for (auto& [position, rule] : node.rules) {
    for (Extent& extent : rule.extents) visit(extent.node);
  }
}

}  // namespace

Graph without_unused(Graph graph) {
  std::vector<bool> used(graph.nodes.size());
  for (const int output : graph.outputs) used[output] = true;
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    if (graph.nodes[id].primitive == Primitive::input) used[id] = true;
    if (used[id]) for_each_reference(graph.nodes[id], [&](int other) { used[other] = true; });
  }
  Graph kept;
  std::vector<int> new_id(graph.nodes.size());
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    if (!used[id]) continue;
    new_id[id] = static_cast<int>(kept.nodes.size());
    for_each_reference(kept.nodes.emplace_back(std::move(graph.nodes[id])),
                       [&](int& other) { other = new_id[other]; });
  }
  for (const int output : graph.outputs) kept.outputs.push_back(new_id[output]);
  return kept;
}

std::vector<int64_t> Node::extents(int axis) const {
  std::vector<int64_t> all(shapes.size());
  std::ranges::transform(shapes, all.begin(), [&](const Shape& one) { return one[axis]; });
  return all;
}

bool Node::varies(int axis) const { return !all_equal(extents(axis)); }

Graph trace_once(const Call& call, const std::vector<Tensor>& inputs, const trace::Options& options) {
  trace::Result traced = trace::run(call, inputs, options);
  Graph graph{{}, traced.outputs};
  for (trace::Node& node : traced.nodes) graph.nodes.push_back({std::move(node)});
  return without_unused(std::move(graph));
}

}  // namespace xtape::exporting
