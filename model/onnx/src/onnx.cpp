// An ONNX file's inputs and output, around the operators of its graph.
#include <xtape/onnx.hpp>

#include <nlohmann/json.hpp>

#include <xtape/check.hpp>

#include "export/inference.hpp"
#include "operators.hpp"
#include "predictions.hpp"
#include "spellings.hpp"

namespace xtape {
namespace exporting {
namespace {

/// An extent that is always one of the input's shares its name.
std::vector<Dimension> dimensions_of(const Node& node, const Node& input) {
  const char* const names[] = {"batch", input.shape.size() == 4 ? "height" : "length", "width"};
  std::vector<Dimension> dimensions;
  for (int axis = 0; axis < node.shape.size(); ++axis) {
    Dimension& dimension = dimensions.emplace_back(node.shape[axis]);
    if (!node.varies(axis)) continue;
    dimension = fmt::format("output_axis_{}", axis);
    for (int own = 0; own < input.shape.size(); ++own) {
      if (input.extents(own) == node.extents(axis)) dimension = names[own];
    }
  }
  return dimensions;
}

/// Adds an input for each column, and joins their raw values along a last axis.
Name add_columns(OnnxFile& file, const std::vector<Feature>& features, std::vector<Dimension> shape) {
  shape.pop_back();
  const auto is_category = [&](size_t i) { return features[i].type == Feature::Type::category; };
  std::vector<Name> columns(features.size());
  for (size_t i = 0; i < features.size(); ++i)
    columns[i] =
        file.add_input(features[i].name, is_category(i) ? OnnxType::string : OnnxType::float64, shape);
  const Name last_axis = file.integers({-1});
  for (size_t i = 0; i < features.size(); ++i) {
    const Name values = is_category(i) ? add_category_index(file, columns[i], features[i]) : columns[i];
    columns[i] = file.add("Unsqueeze", {values, last_axis});
  }
  return file.add("Concat", columns, {{"axis", int64_t{-1}}});
}

/// `columns` may be empty, for one input.
void write_onnx(OnnxFile file, const Call& call, const Tensor& example, int free_axes,
                const std::vector<Feature>& columns, const std::filesystem::path& path) {
  const Graph graph = trace_at_any_size(call, example, free_axes, {.whole_norms = true});
  const Node &input = graph.nodes[0], &output = graph.nodes[graph.outputs[0]];
  const Name raw = columns.empty()
                       ? file.add_input("input", onnx_type(input.dtype), dimensions_of(input, input))
                       : add_columns(file, columns, dimensions_of(input, input));
  file.set_output(add_operators(file, graph, raw), onnx_type(output.dtype), dimensions_of(output, input));
  write_file(path, file.bytes());
}

}  // namespace
}  // namespace exporting

void export_onnx(const Module& module, const Tensor& example, const std::filesystem::path& path) {
  using namespace exporting;
  require(example.size() > 0, "export_onnx", "the example {} has no elements", example.shape());
  require_finite_weights(module);
  const EvalMode eval(module);
  write_onnx(
      {}, [&](auto& inputs) { return module(inputs[0]); }, example, free_axes_of(example), {}, path);
}

void export_onnx(const Model& model, const std::filesystem::path& path) {
  using namespace exporting;
  const Encoding& encoding = model.encoding();
  require_finite_weights(model.network());
  OnnxFile file;
  const bool has_columns = data::reads_tables(encoding);
  if (encoding.classifies()) file.metadata["classes"] = nlohmann::json(encoding.classes).dump();
  if (has_columns) file.metadata["targets"] = nlohmann::json(encoding.output_names()).dump();
  const Tensor example = raw_example(encoding, DType::float32);
  write_onnx(
      file, [&](auto& inputs) { return infer(model, inputs[0]); }, example,
      has_columns ? 1 : free_axes_of(example), has_columns ? encoding.inputs : std::vector<Feature>(), path);
}

}  // namespace xtape
