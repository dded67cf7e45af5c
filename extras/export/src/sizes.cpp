// The sizes at which a call is traced, to learn how it depends on them.
#include <algorithm>
#include <set>

#include <xtape/arrays.hpp>
#include <xtape/check.hpp>
#include <xtape/detail/graph.hpp>
#include <xtape/tape.hpp>

namespace xtape::exporting {
namespace {

/// A far extent shows code that changes its ways at some size. It is as far as makes an input of about this
/// many elements, which is quick to run, and no further than attention's scores fit in memory.
constexpr int64_t far_elements = 1 << 14, furthest_batch = 4099, furthest_length = 1031;

using Shapes = std::vector<Shape>;  // one for each input
/// Axes of the inputs that vary together.
using Group = std::vector<Extent>;

std::set<int64_t> extents_to_try(const Shape& shape, int axis) {
  const int64_t own = shape[axis];
  const int64_t far =
      (far_elements / shape.with(axis, 1).elements()) | 1;  // odd, so no multiple of a block size
  if (axis == 0) return {1, 2, 3, 5, std::clamp<int64_t>(far, 7, furthest_batch)};
  std::set<int64_t> extents = {1, 2, 3, 5, std::min(far, furthest_length)};
  for (const int64_t near : {own / 2, own - 1, own + 1, own + 2, 2 * own, 2 * own + 3})
    extents.insert(std::max<int64_t>(near, 1));
  return extents;
}

/// Keeps one copy of the weights for all the traces.
void share_values(Graph& trace, const Graph& first) {
  for (size_t id = 0; id < std::min(trace.nodes.size(), first.nodes.size()); ++id) {
    Node& node = trace.nodes[id];
    if (trace::same_bits(node.value, first.nodes[id].value)) {
      node.value = first.nodes[id].value;
    } else if (node.primitive != Primitive::constant) {
      node.value = {};
    }
  }
}

/// Where an input has an extent of 1, a `squeeze` of all axes takes that one away too. Such traces are left
/// out, so the graph keeps the axis at every size.
void drop_squeezed(std::vector<Graph>& traces) {
  const auto ones_in = [](const Graph& trace) {
    int64_t ones = 0;
    for (const Node& node : trace.nodes)
      ones += node.primitive == Primitive::input ? std::ranges::count(node.shape, 1) : 0;
    return ones;
  };
  const Graph usual = *std::ranges::min_element(traces, {}, ones_in);
  const auto rank = [](const Node& node) { return node.shape.size(); };
  std::erase_if(traces, [&](const Graph& trace) {
    return ones_in(trace) > ones_in(usual) &&
           std::ranges::equal(trace.nodes, usual.nodes, {}, &Node::primitive, &Node::primitive) &&
           !std::ranges::equal(trace.nodes, usual.nodes, {}, rank, rank);
  });
}

/// Starts from a graph for the examples' own shapes, and lets one group of axes after another vary.
class Prober {
 public:
  Prober(const Call& call, const std::vector<Tensor>& examples, const trace::Options& options)
      : call_(call),
        examples_(examples),
        options_(options),
        traces_{trace_once(call, examples, options)},
        graph_(merge(traces_)),
        starts_(1) {
    for (const Tensor& example : examples) starts_[0].push_back(example.shape());
  }

  /// Lets the group's extent vary, if the call takes others. E_CONSTRAINT if the graph cannot follow it.
  bool try_to_free(const Group& group) {
    const std::vector<Shapes> taken = accepted_shapes(group);
    if (taken.empty()) return false;
    std::vector<Graph> more = traces_;
    for (const Shapes& shapes : taken) {
      more.push_back(trace_once(call_, resized(shapes), options_));
      share_values(more.back(), more.front());
    }
    drop_squeezed(more);
    graph_ = merge(more);
    traces_ = std::move(more);
    // The next group varies from shapes in which this one differs too, so that products of extents show.
    starts_.assign(taken.begin(), taken.begin() + 2);
    return true;
  }

  /// The axes that are still fixed and have the same extent as `like`, among the batches or among the others.
  Group axes_like(const Extent& like) const {
    Group group;
    for (int input = 0; input < std::ssize(examples_); ++input) {
      for (int axis = 0; axis < examples_[input].rank(); ++axis) {
        if ((axis == 0) == (like.axis == 0) && !is_free({input, axis}) &&
            extent({input, axis}) == extent(like))
          group.push_back({input, axis});
      }
    }
    return group;
  }

  bool is_free(const Extent& at) const { return graph_.nodes[at.node].varies(at.axis); }
  const Graph& graph() const { return graph_; }

 private:
  int64_t extent(const Extent& at) const { return examples_[at.node].shape()[at.axis]; }

  /// The other shapes that the call takes when the group's extent changes, or none if they are too few to go
  /// by. There must be two, since a rule takes three points: any two are on a line. And one must be half or
  /// twice the example's, since pooling lets nearer sizes pass where the network really needs one.
  std::vector<Shapes> accepted_shapes(const Group& group) const {
    const int64_t own = extent(group[0]);
    const std::set<int64_t> extents = extents_to_try(starts_[0][group[0].node], group[0].axis);
    std::vector<Shapes> taken;
    bool any_is_far = false;
    for (size_t left = extents.size(); const int64_t other : extents) {
      Shapes shapes = starts_[--left % starts_.size()];
      for (const Extent& at : group) shapes[at.node][at.axis] = other;
      if (other == own || !accepts(shapes)) continue;
      taken.push_back(shapes);
      any_is_far |= 2 * other <= own || other >= 2 * own;
    }
    return taken.size() >= 2 && any_is_far ? taken : std::vector<Shapes>();
  }

  bool accepts(const Shapes& shapes) const {
    try {
      return call_(resized(shapes)).defined();
    } catch (const std::exception&) {
      return false;
    }
  }

  /// The examples' own numbers, repeated, so that ids stay in range.
  std::vector<Tensor> resized(const Shapes& shapes) const {
    std::vector<Tensor> inputs = examples_;
    for (size_t i = 0; i < inputs.size(); ++i) {
      Tensor& x = inputs[i];
      for (int axis = 0; axis < x.rank(); ++axis)
        x = index_select(x, axis, remainder(arange(shapes[i][axis], DType::int64), x.shape()[axis]));
    }
    return inputs;
  }

  const Call& call_;
  const std::vector<Tensor>& examples_;
  trace::Options options_;
  std::vector<Graph> traces_;
  Graph graph_;
  std::vector<Shapes> starts_;
};

}  // namespace

Graph trace_at_any_size(const Call& call, const std::vector<Tensor>& examples, int free_axes,
                        const trace::Options& options) {
  const NoGrad unrecorded;
  Prober prober(call, examples, options);
  if (examples[0].rank() > 0) prober.try_to_free(prober.axes_like({0, 0}));
  for (int input = 0; input < std::ssize(examples); ++input) {
    for (int axis = 1; axis < std::min(free_axes, examples[input].rank()); ++axis) {
      const Extent own{input, axis};
      try {  // alone, or else with the axes that it may have to match, such as a mask's
        if (prober.is_free(own) || prober.try_to_free({own})) continue;
        if (const Group group = prober.axes_like(own); group.size() > 1) prober.try_to_free(group);
      } catch (const Error&) {
        continue;  // the file declares the example's extent
      }
    }
  }
  return prober.graph();
}

}  // namespace xtape::exporting
