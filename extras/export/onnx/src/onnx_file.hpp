// The messages of an ONNX file, and the two things that are written into one.
#pragma once

#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include <xtape/detail/graph.hpp>
#include <xtape/encoding.hpp>
#include <xtape/tensor.hpp>

namespace xtape::exporting {

/// With the numbers of ONNX's TensorProto.DataType.
enum class OnnxType { float32 = 1, int32 = 6, int64 = 7, string = 8, boolean = 9, float64 = 11 };
OnnxType onnx_type(DType dtype);

using Name = std::string;  // of a value; empty for an input that is left out
using Integers = std::vector<int64_t>;
using Attributes = std::map<std::string, std::variant<int64_t, float, std::string, Integers>>;
/// A fixed extent, or the name of one that varies.
using Dimension = std::variant<int64_t, std::string>;

class OnnxFile {
 public:
  /// The inputs come first. Returns the name, with underscores added if it is not free.
  Name add_input(const Name& wanted, OnnxType type, const std::vector<Dimension>& shape);
  void set_output(const Name& value, OnnxType type, const std::vector<Dimension>& shape);

  Name add(std::string_view operation, const std::vector<Name>& inputs, const Attributes& attributes = {}) {
    return add_with_outputs(1, operation, inputs, attributes)[0];
  }
  std::vector<Name> add_with_outputs(int count, std::string_view operation, const std::vector<Name>& inputs,
                                     const Attributes& attributes);
  Name constant(const Tensor& value);
  Name integers(const Integers& values) { return constant(Tensor(values, {values.size()})); }
  Name cast(const Name& x, OnnxType type) { return add("Cast", {x}, {{"to", static_cast<int64_t>(type)}}); }

  /// E_CONSTRAINT if they are more than protobuf can read.
  std::string bytes() const;

  int64_t opset = 18;
  std::map<std::string, std::string> metadata;

 private:
  Name new_name(std::string_view stem);

  std::string graph_;  // a GraphProto, whose fields may come in any order
  std::set<Name> names_ = {"output", ""};
};

/// Adds a graph of one output as ONNX's operators, and returns the output's name.
Name add_operators(OnnxFile& file, const Graph& graph, const std::vector<Name>& inputs);

/// From strings to float64: each one's category, NaN if it is missing, or else the count of categories.
Name add_category_index(OnnxFile& file, const Name& cells, const Feature& feature);

}  // namespace xtape::exporting
