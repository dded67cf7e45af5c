#include "onnx_file.hpp"

#include <protozero/pbf_builder.hpp>

#include <xtape/check.hpp>

namespace xtape::exporting {
namespace {

// The fields that are written, from onnx.proto.
// clang-format off
enum class ModelProto : uint32_t { ir_version = 1, producer_name = 2, graph = 7, opset_import = 8, metadata_props = 14 };
enum class OperatorSetIdProto : uint32_t { version = 2 };
enum class StringStringEntryProto : uint32_t { key = 1, value = 2 };
enum class GraphProto : uint32_t { node = 1, name = 2, initializer = 5, input = 11, output = 12 };
enum class NodeProto : uint32_t { input = 1, output = 2, op_type = 4, attribute = 5 };
enum class AttributeProto : uint32_t { name = 1, f = 2, i = 3, s = 4, ints = 8, type = 20 };
enum class TensorProto : uint32_t { dims = 1, data_type = 2, name = 8, raw_data = 9 };
enum class ValueInfoProto : uint32_t { name = 1, type = 2 };
enum class TypeProto : uint32_t { tensor_type = 1 };
enum class TensorTypeProto : uint32_t { elem_type = 1, shape = 2 };
enum class TensorShapeProto : uint32_t { dim = 1 };
enum class DimensionProto : uint32_t { dim_value = 1, dim_param = 2 };
// clang-format on

template <class Fields>
using Message = protozero::pbf_builder<Fields>;

constexpr size_t most_file_bytes = INT32_MAX;

void require_room(size_t bytes) {
  require(bytes < most_file_bytes, "export_onnx",
          "the model needs more than the 2 GiB that an ONNX file can hold");
}

void add_value_info(std::string& graph, GraphProto field, const Name& name, OnnxType type,
                    const std::vector<Dimension>& shape) {
  // Written apart, since a nested message would be left out if it were empty, as a scalar's shape is.
  std::string dimensions;
  Message<TensorShapeProto> list(dimensions);
  for (const Dimension& extent : shape) {
    Message<DimensionProto> dimension(list, TensorShapeProto::dim);
    if (const int64_t* fixed = std::get_if<int64_t>(&extent)) {
      dimension.add_int64(DimensionProto::dim_value, *fixed);
    } else {
      dimension.add_string(DimensionProto::dim_param, std::get<std::string>(extent));
    }
  }
  Message<GraphProto> whole(graph);
  Message<ValueInfoProto> info(whole, field);
  info.add_string(ValueInfoProto::name, name);
  Message<TypeProto> any_type(info, ValueInfoProto::type);
  Message<TensorTypeProto> tensor(any_type, TypeProto::tensor_type);
  tensor.add_int32(TensorTypeProto::elem_type, static_cast<int32_t>(type));
  tensor.add_message(TensorTypeProto::shape, dimensions);
}

void add_node(std::string& graph, std::string_view operation, const std::vector<Name>& inputs,
              const std::vector<Name>& outputs, const Attributes& attributes) {
  Message<GraphProto> whole(graph);
  Message<NodeProto> node(whole, GraphProto::node);
  for (const Name& input : inputs) node.add_string(NodeProto::input, input);
  for (const Name& output : outputs) node.add_string(NodeProto::output, output);
  node.add_string(NodeProto::op_type, std::string(operation));
  for (const auto& [name, value] : attributes) {
    Message<AttributeProto> attribute(node, NodeProto::attribute);
    attribute.add_string(AttributeProto::name, name);
    if (const auto* integer = std::get_if<int64_t>(&value)) attribute.add_int64(AttributeProto::i, *integer);
    if (const auto* number = std::get_if<float>(&value)) attribute.add_float(AttributeProto::f, *number);
    if (const auto* text = std::get_if<std::string>(&value)) attribute.add_string(AttributeProto::s, *text);
    if (const auto* integers = std::get_if<Integers>(&value)) {
      for (const int64_t each : *integers) attribute.add_int64(AttributeProto::ints, each);
    }
    constexpr int32_t types[] = {2, 1, 3, 7};  // AttributeType's INT, FLOAT, STRING and INTS
    attribute.add_enum(AttributeProto::type, types[value.index()]);
  }
}

}  // namespace

OnnxType onnx_type(DType dtype) {
  return dtype == DType::int64     ? OnnxType::int64
         : dtype == DType::float64 ? OnnxType::float64
                                   : OnnxType::float32;
}

Name OnnxFile::new_name(std::string_view stem) {
  Name name(stem);
  while (!names_.insert(name).second) name += '_';
  return name;
}

Name OnnxFile::add_input(const Name& wanted, OnnxType type, const std::vector<Dimension>& shape) {
  Name name = new_name(wanted);
  add_value_info(graph_, GraphProto::input, name, type, shape);
  return name;
}

void OnnxFile::set_output(const Name& value, OnnxType type, const std::vector<Dimension>& shape) {
  add_node(graph_, "Identity", {value}, {"output"}, {});
  add_value_info(graph_, GraphProto::output, "output", type, shape);
}

std::vector<Name> OnnxFile::add_with_outputs(int count, std::string_view operation,
                                             const std::vector<Name>& inputs, const Attributes& attributes) {
  std::vector<Name> outputs(count);
  for (Name& output : outputs) output = new_name(fmt::format("{}_{}", operation, names_.size()));
  add_node(graph_, operation, inputs, outputs, attributes);
  return outputs;
}

Name OnnxFile::constant(const Tensor& value) {
  const std::span<const std::byte> elements = value.bytes();
  require_room(graph_.size() + elements.size());
  Name name = new_name(fmt::format("constant_{}", names_.size()));
  Message<GraphProto> whole(graph_);
  Message<TensorProto> tensor(whole, GraphProto::initializer);
  for (const int64_t extent : value.shape()) tensor.add_int64(TensorProto::dims, extent);
  tensor.add_int32(TensorProto::data_type, static_cast<int32_t>(onnx_type(value.dtype())));
  tensor.add_string(TensorProto::name, name);
  tensor.add_bytes(TensorProto::raw_data, reinterpret_cast<const char*>(elements.data()), elements.size());
  return name;
}

std::string OnnxFile::bytes() const {
  std::string graph = graph_, file;
  Message<GraphProto>(graph).add_string(GraphProto::name, "model");
  Message<ModelProto> model(file);
  model.add_int64(ModelProto::ir_version, opset < 19 ? 8 : 9);  // the first that has the opset
  model.add_string(ModelProto::producer_name, "xtape");
  model.add_message(ModelProto::graph, graph);
  Message<OperatorSetIdProto>(model, ModelProto::opset_import).add_int64(OperatorSetIdProto::version, opset);
  for (const auto& [key, value] : metadata) {
    Message<StringStringEntryProto> entry(model, ModelProto::metadata_props);
    entry.add_string(StringStringEntryProto::key, key);
    entry.add_string(StringStringEntryProto::value, value);
  }
  require_room(file.size());
  return file;
}

}  // namespace xtape::exporting
