// The sizes at which a call is traced, to learn how it depends on them.
#include <algorithm>
#include <set>

#include <xtape/arrays.hpp>
#include <xtape/check.hpp>
#include <xtape/recording.hpp>

#include "graph.hpp"

namespace xtape::exporting {
namespace {

/// A far extent shows code that changes its ways at some size. It is as far as makes an input of about this
/// many elements, which is quick to run, and no further than attention's scores fit in memory.
constexpr int64_t far_elements = 1 << 14, furthest_batch = 4099, furthest_length = 1031;

std::set<int64_t> extents_to_try(const Shape& shape, int axis) {
  const int64_t own = shape[axis], far = far_elements / shape.with(axis, 1).elements() | 1;
  if (axis == 0) return {1, 2, 3, 5, std::clamp<int64_t>(far, 7, furthest_batch)};
  return {1,
          2,
          3,
          5,
          own / 2 + 1,
          std::max<int64_t>(own - 1, 1),
          own + 1,
          own + 2,
          2 * own,
          2 * own + 3,
          std::min(far, furthest_length)};
}

/// The example's own numbers, repeated, so that ids stay in range.
Tensor resized(Tensor x, const Shape& shape) {
  for (int axis = 0; axis < x.rank(); ++axis)
    x = index_select(x, axis, remainder(arange(shape[axis], DType::int64), x.shape()[axis]));
  return x;
}

bool accepts(const Call& call, const Tensor& x) {
  try {
    return call({x}).defined();
  } catch (const std::exception&) {
    return false;
  }
}

/// Keeps one copy of the weights for all the traces.
void share_values(Graph& trace, const Graph& first) {
  for (size_t id = 0; id < std::min(trace.nodes.size(), first.nodes.size()); ++id) {
    Node& node = trace.nodes[id];
    if (trace::same_bits(node.value, first.nodes[id].value)) {
      node.value = first.nodes[id].value;
    } else if (node.operation != "constant") {
      node.value = {};
    }
  }
}

/// `squeeze` takes other axes away from an input with an extent of 1. The graph keeps them at every size.
void drop_squeezed(std::vector<Graph>& traces) {
  const auto ones_in = [](const Graph& trace) { return std::ranges::count(trace.nodes[0].shape, 1); };
  const Graph usual = *std::ranges::min_element(traces, {}, ones_in);
  const auto rank = [](const Node& node) { return node.shape.size(); };
  std::erase_if(traces, [&](const Graph& trace) {
    return ones_in(trace) > ones_in(usual) &&
           std::ranges::equal(trace.nodes, usual.nodes, {}, &Node::operation, &Node::operation) &&
           !std::ranges::equal(trace.nodes, usual.nodes, {}, rank, rank);
  });
}

}  // namespace

int free_axes_of(const Tensor& example) {
  if (example.dtype() == DType::int64) return std::min(example.rank(), 2);
  return std::min(example.rank(), std::clamp(example.rank() - 1, 1, 3));
}

Graph trace_at_any_size(const Call& call, const Tensor& example, int free_axes,
                        const trace::Options& options) {
  const NoGrad unrecorded;
  std::vector<Graph> traces = {trace_once(call, {example}, options)};
  Graph graph = merge(traces);
  // Each axis varies from shapes in which the earlier ones differ too, so that products of extents show.
  std::vector<Shape> starts = {example.shape()};
  for (int axis = 0; axis < free_axes; ++axis) {
    std::vector<Shape> taken;
    const std::set<int64_t> extents = extents_to_try(starts[0], axis);
    for (size_t left = extents.size(); const int64_t extent : extents) {
      const Shape shape = starts[--left % starts.size()].with(axis, extent);
      if (extent != example.shape()[axis] && accepts(call, resized(example, shape))) taken.push_back(shape);
    }
    if (taken.size() < 2) continue;  // any two points are on a line, so a rule takes three
    try {
      std::vector<Graph> more = traces;
      for (const Shape& shape : taken) {
        more.push_back(trace_once(call, {resized(example, shape)}, options));
        share_values(more.back(), more.front());
      }
      drop_squeezed(more);
      graph = merge(more);
      traces = std::move(more);
      starts.assign(taken.begin(), taken.begin() + 2);
    } catch (const Error&) {
      if (axis == 0) throw;
    }
  }
  return graph;
}

}  // namespace xtape::exporting
