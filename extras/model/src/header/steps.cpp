#include <algorithm>

#include <xtape/arrays.hpp>
#include <xtape/check.hpp>
#include <xtape/detail/header_code.hpp>
#include <xtape/detail/inference.hpp>
#include <xtape/random.hpp>

#include "header.hpp"

namespace xtape::exporting {
namespace {

/// How a step depends on its position is read off the first few, and then a few further ones up to this.
constexpr int64_t most_traced_positions = 256;

/// A user's layer may mix positions without a word, so the steps are tried against the whole.
bool steps_give_the_whole(const Model& model, const Tensor& example) {
  const KeepGenerator callers;
  manual_seed(0);
  const Network& network = model.network();
  const int64_t vocabulary = model.encoding().vocabulary;
  const Tensor x =
      vocabulary > 0 ? randint(0, vocabulary, example.shape()) : randn(example.shape(), network.dtype());
  Cache cache;
  std::vector<Tensor> steps = chunk(x, x.shape()[1], 1);
  for (Tensor& step : steps) step = network(step, {.cache = &cache});
  const Tensor whole = network(x), joined = concat(steps, 1);
  constexpr double tolerance = 1e-3;  // far above rounding
  return whole.shape() == joined.shape() && l2_norm(whole - joined) <= tolerance * l2_norm(whole);
}

/// The shapes of what a step leaves in the cache, or of what it finds there.
std::vector<Shape> shapes_left(const Graph& step) {
  std::vector<Shape> shapes;
  for (size_t i = 1; i < step.outputs.size(); ++i) shapes.push_back(step.nodes[step.outputs[i]].shape);
  return shapes;
}
std::vector<Shape> shapes_found(const Graph& step) {
  std::vector<Shape> shapes;
  for (size_t id = 2; id < step.nodes.size(); ++id) {
    if (step.nodes[id].primitive == Primitive::input) shapes.push_back(step.nodes[id].shape);
  }
  return shapes;
}

// The first step finds the cache empty, and so has a graph of its own. To the later ones, the position is the
// extent of one more input, so that rules can follow it.
Steps write_steps(Code& code, const Model& model, const Tensor& example) {
  const int64_t length = example.shape()[1];
  Cache cache;
  const auto step = [&](const std::vector<Tensor>& in) { return infer(model, in[1], {.cache = &cache}); };
  std::vector<Graph> traces;
  const int64_t last = std::clamp<int64_t>(length, 3, most_traced_positions) - 1;
  for (int64_t position = 0; position <= last; ++position) {
    Graph trace = trace_once(step, {zeros(position), slice(example, 1, 0, 1)}, {.kept_positions = length});
    if (position < 4 || position == last / 2 || position == last) traces.push_back(std::move(trace));
  }
  const Graph first = merge({traces[0]});
  traces.erase(traces.begin());
  const std::vector<Shape> shapes = shapes_left(first);
  for (const Graph& trace : traces)
    require(shapes_found(trace) == shapes && shapes_left(trace) == shapes, "step",
            "the state changes its shape");
  const Graph later = merge(traces);
  const auto is_steady = [](const Node& node) {
    return std::ranges::count(node.shapes, node.shape) == std::ssize(node.shapes);
  };
  require(std::all_of(later.nodes.begin() + 1, later.nodes.end(), is_steady), "step",
          "its work grows with the position");

  Steps steps;
  std::vector<std::string> inputs = {"", "input"}, outputs = {"output"};
  for (size_t i = 0; i < shapes.size(); ++i) {
    steps.members +=
        fmt::format("  {} kept_{}[{}] = {{}};\n", type_name(first.nodes[first.outputs[i + 1]].dtype), i,
                    std::max<int64_t>(shapes[i].elements(), 1));
    inputs.push_back(outputs.emplace_back(fmt::format("state.kept_{}", i)));
  }
  const Function at_first = write_function(code, first, inputs, outputs),
                 after = write_function(code, later, inputs, outputs);
  code.functions += fmt::format(
      "template <class State>\nvoid step(State& state, [[maybe_unused]] const {}* input, double* output, "
      "[[maybe_unused]] Workspace& workspace) {{\n"
      "  const std::int64_t position = state.position++;\n  if (position == 0) {{\n{}  return;\n  }}\n{}}}\n",
      type_name(example.dtype()), at_first.body, after.body);
  steps.most = after.most_steps;
  return steps;
}

}  // namespace

std::optional<Steps> add_steps(Code& code, const Model& model) {
  const Encoding& encoding = model.encoding();
  const bool has_positions =
      (encoding.input.size() > 2 || encoding.vocabulary > 0) && encoding.output.size() > 2;
  if (!has_positions || !model.network().plan().streams()) return {};
  const Tensor example = raw_example(encoding, DType::float64);
  try {
    if (steps_give_the_whole(model, example)) return write_steps(code, model, example);
  } catch (const Error& error) {
    code.functions += fmt::format("// There is no State: {}\n", text_literal(error.message()));
  }
  return {};
}

}  // namespace xtape::exporting
