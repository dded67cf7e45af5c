// An ONNX file's inputs and output, around the operators of its graph.
#include <xtape/onnx.hpp>

#include <nlohmann/json.hpp>

#include <xtape/check.hpp>
#include <xtape/detail/inference.hpp>

#include "onnx_file.hpp"

namespace xtape {
namespace exporting {
namespace {

/// An extent that varies is named after the first axis of an input that it always equals.
std::vector<Dimension> dimensions_of(const Graph& graph, int id) {
  const Node& node = graph.nodes[id];
  const auto name_of = [&](int axis) -> std::string {
    for (int input = 0; input <= id && graph.nodes[input].primitive == Primitive::input; ++input) {
      for (int own = 0; own < graph.nodes[input].shape.size(); ++own) {
        if (graph.nodes[input].extents(own) == node.extents(axis))
          return own == 0 ? "batch" : fmt::format("input_{}_axis_{}", input, own);
      }
    }
    return fmt::format("output_axis_{}", axis);
  };
  std::vector<Dimension> dimensions(node.shape.size());
  for (int axis = 0; axis < node.shape.size(); ++axis)
    dimensions[axis] = node.varies(axis) ? Dimension(name_of(axis)) : node.shape[axis];
  return dimensions;
}

Name add_input(OnnxFile& file, const Graph& graph, int id, const Name& name) {
  return file.add_input(name, onnx_type(graph.nodes[id].dtype), dimensions_of(graph, id));
}

/// Adds an input for each column, and joins their raw values along a last axis.
Name add_columns(OnnxFile& file, const std::vector<Feature>& features, std::vector<Dimension> shape) {
  shape.pop_back();
  const auto is_category = [&](size_t i) { return features[i].type == Feature::Type::category; };
  std::vector<Name> columns(features.size());
  for (size_t i = 0; i < features.size(); ++i)
    columns[i] =
        file.add_input(features[i].title(), is_category(i) ? OnnxType::string : OnnxType::float64, shape);
  const Name last_axis = file.integers({-1});
  for (size_t i = 0; i < features.size(); ++i) {
    const Name values = is_category(i) ? add_category_index(file, columns[i], features[i]) : columns[i];
    columns[i] = file.add("Unsqueeze", {values, last_axis});
  }
  return file.add("Concat", columns, {{"axis", int64_t{-1}}});
}

void finish(OnnxFile& file, const Graph& graph, const std::vector<Name>& inputs,
            const std::filesystem::path& path) {
  const int output = graph.outputs[0];
  file.set_output(add_operators(file, graph, inputs), onnx_type(graph.nodes[output].dtype),
                  dimensions_of(graph, output));
  write_file(path, file.bytes());
}

constexpr trace::Options for_onnx = {.whole_norms = true};

}  // namespace
}  // namespace exporting

void export_onnx(const Module& module, const Tensor& example, const std::filesystem::path& path) {
  export_onnx(
      module, {{"input", example}}, [&](const std::vector<Tensor>& inputs) { return module(inputs[0]); },
      path);
}

void export_onnx(const Module& module, const std::vector<std::pair<std::string, Tensor>>& examples,
                 const std::function<Tensor(const std::vector<Tensor>&)>& call,
                 const std::filesystem::path& path) {
  using namespace exporting;
  require(!examples.empty(), "export_onnx", "expected at least one example");
  std::vector<Tensor> tensors;
  for (const auto& [name, example] : examples) {
    require(example.size() > 0, "export_onnx", "the example {} has no elements", example.shape());
    tensors.push_back(example);
  }
  require_finite_weights(module);
  const EvalMode eval(module);
  const Scope paths_start_here = module.scope();
  const Graph graph = trace_at_any_size(call, tensors, Shape::max_rank, for_onnx);
  OnnxFile file;
  std::vector<Name> inputs(examples.size());
  for (int id = 0; id < std::ssize(examples); ++id)
    inputs[id] = add_input(file, graph, id, examples[id].first);
  finish(file, graph, inputs, path);
}

void export_onnx(const Model& model, const std::filesystem::path& path) {
  using namespace exporting;
  const Encoding& encoding = model.encoding();
  const bool has_columns = encoding.has_columns();
  require_finite_weights(model.network());
  const Graph graph =
      trace_at_any_size([&](auto& inputs) { return infer(model, inputs[0]); },
                        {raw_example(encoding, DType::float32)}, has_columns ? 1 : Shape::max_rank, for_onnx);
  OnnxFile file;
  if (encoding.classifies()) file.metadata["classes"] = nlohmann::json(encoding.classes).dump();
  if (has_columns) file.metadata["targets"] = nlohmann::json(encoding.output_names()).dump();
  const Name raw = has_columns ? add_columns(file, encoding.inputs, dimensions_of(graph, 0))
                               : add_input(file, graph, 0, "input");
  finish(file, graph, {raw}, path);
}

}  // namespace xtape
