#include "operators.hpp"

#include <numbers>
#include <numeric>

#include <xtape/check.hpp>

namespace xtape::exporting {
namespace {

using Names = std::vector<Name>;
using OperatorTable = std::map<std::string_view, std::string_view>;

/// The primitives that are one operator with the same inputs.
const OperatorTable& plain_operators() {
  static const OperatorTable table = {
      {"add", "Add"},       {"subtract", "Sub"}, {"multiply", "Mul"},    {"divide", "Div"},
      {"pow", "Pow"},       {"minimum", "Min"},  {"maximum", "Max"},     {"clamp", "Clip"},
      {"matmul", "MatMul"}, {"relu", "Relu"},    {"sigmoid", "Sigmoid"}, {"tanh", "Tanh"},
      {"exp", "Exp"},       {"log", "Log"},      {"sqrt", "Sqrt"},       {"abs", "Abs"},
      {"sin", "Sin"},       {"cos", "Cos"},      {"tan", "Tan"},         {"asin", "Asin"},
      {"acos", "Acos"},     {"atan", "Atan"},    {"sinh", "Sinh"},       {"cosh", "Cosh"},
      {"erf", "Erf"},       {"floor", "Floor"},  {"ceil", "Ceil"},       {"round", "Round"},
      {"sign", "Sign"}};
  return table;
}

std::string_view look_up(const OperatorTable& table, std::string_view operation) {
  return table.contains(operation) ? table.at(operation) : "";
}

/// ONNX Runtime has these for float32 alone.
bool lacks_float64(std::string_view operation) {
  static const std::set<std::string_view> all = {"tan",  "asin", "acos",   "atan", "sinh",
                                                 "cosh", "erf",  "conv2d", "gru",  "lstm"};
  return all.contains(operation);
}

class OperatorWriter {
 public:
  OperatorWriter(OnnxFile& file, const Graph& graph)
      : file_(file), graph_(graph), values_(graph.nodes.size()), conditions_(graph.nodes.size()) {}

  Name write(const Names& inputs) {
    for (int id = 0; id < std::ssize(graph_.nodes); ++id) {
      const Node& node = graph_.nodes[id];
      if (node.operation == "input") values_[id] = inputs[id];
      if (node.inputs.empty() && node.rules.empty()) continue;  // a constant is written at its first use
      conditions_[id] = comparison(node);
      if (conditions_[id].empty()) values_[id] = in_own_type(node, id);
    }
    return value(graph_.outputs[0]);
  }

 private:
  // ONNX's comparisons give booleans and its Where takes them, where xtape has 0 and 1. Each form is made
  // only if it is asked for.
  const Name& value(int id) {
    const Node& node = graph_.nodes[id];
    if (values_[id].empty())
      values_[id] = node.operation == "constant" ? file_.constant(node.value)
                                                 : file_.cast(conditions_[id], onnx_type(node.dtype));
    return values_[id];
  }
  const Name& condition(int id) {
    if (conditions_[id].empty()) conditions_[id] = file_.cast(value(id), OnnxType::boolean);
    return conditions_[id];
  }

  /// The booleans of a comparison, or "" for any other primitive.
  Name comparison(const Node& node) {
    static const OperatorTable table = {{"less", "Less"},
                                        {"greater", "Greater"},
                                        {"less_equal", "LessOrEqual"},
                                        {"equal", "Equal"},
                                        {"not_equal", "Equal"}};
    const std::string_view name = look_up(table, node.operation);
    if (name.empty()) return "";
    const Name holds = file_.add(name, {value(node.inputs[0]), value(node.inputs[1])});
    return node.operation == "not_equal" ? file_.add("Not", {holds}) : holds;
  }

  /// Any primitive but a comparison. It runs in float32 if it must, and its result has the node's dtype.
  Name in_own_type(const Node& node, int id) {
    if (node.operation == "where")
      return file_.add("Where", {condition(node.inputs[0]), value(node.inputs[1]), value(node.inputs[2])});
    if (node.operation == "last_state") {
      const Name state =
          file_.add("Squeeze", {last_states_.at(node.inputs[0]).at(node.integer(0)), file_.integers({0})});
      return file_.cast(state, onnx_type(node.dtype));
    }
    const bool narrowed = node.dtype == DType::float64 && lacks_float64(node.operation);
    Names in;
    for (const int input : node.inputs)
      in.push_back(narrowed ? file_.cast(value(input), OnnxType::float32) : value(input));
    const Name result =
        node.operation == "gru" || node.operation == "lstm" ? recurrence(node, id, in) : function(node, in);
    return narrowed ? file_.cast(result, OnnxType::float64) : result;
  }

  Name function(const Node& node, const Names& in) {
    const std::string_view operation = node.operation;
    const auto number = [&](double x) { return scalar(x, node.dtype); };
    // In float64 ONNX Runtime has only a sine, and the angles may be too large for float32.
    if (operation == "cos" && node.dtype == DType::float64)
      return file_.add("Sin", {file_.add("Add", {in[0], number(std::numbers::pi / 2)})});
    if (const std::string_view name = look_up(plain_operators(), operation); !name.empty())
      return file_.add(name, in);
    if (operation == "log1p")
      return with_series_near_zero(node, in[0], file_.add("Log", {file_.add("Add", {in[0], number(1)})}),
                                   -1.0 / 2, 1.0 / 3);
    if (operation == "expm1")
      return with_series_near_zero(node, in[0], file_.add("Sub", {file_.add("Exp", in), number(1)}), 1.0 / 2,
                                   1.0 / 6);
    if (operation == "trunc")
      return file_.add("Mul", {file_.add("Sign", in), file_.add("Floor", {file_.add("Abs", in)})});
    if (operation == "remainder" && node.dtype == DType::int64) return file_.add("Mod", in);
    if (operation == "remainder") {  // for floats, Mod has the sign of the first
      const Name rest = file_.add("Mod", in, {{"fmod", int64_t{1}}});
      const Name signs_differ =
          file_.add("Less", {file_.add("Mul", {rest, file_.add("Sign", {in[1]})}), number(0)});
      return file_.add("Where", {signs_differ, file_.add("Add", {rest, in[1]}), rest});
    }
    if (operation == "cast") return file_.cast(in[0], onnx_type(node.dtype));
    if (operation == "layer_norm")
      return file_.add("LayerNormalization", in, {{"epsilon", static_cast<float>(node.numbers[0].value)}});
    if (operation == "conv2d" || operation == "max_pool2d") return window(node, in);
    return arrangement(node, in);
  }

  /// ONNX has no log1p or expm1, and their `plain` formulas lose a small x beside the 1. There the result is
  /// x + square · x² + cube · x³.
  Name with_series_near_zero(const Node& node, const Name& x, const Name& plain, double square, double cube) {
    const double small = node.dtype == DType::float64 ? 1e-4 : 1e-2;  // where the two are about equally exact
    Name series = file_.add("Mul", {x, scalar(cube, node.dtype)});
    for (const double coefficient : {square, 1.0})
      series = file_.add("Mul", {x, file_.add("Add", {series, scalar(coefficient, node.dtype)})});
    const Name is_small = file_.add("Less", {file_.add("Abs", {x}), scalar(small, node.dtype)});
    return file_.add("Where", {is_small, series, plain});
  }

  Name scalar(long double x, DType dtype) { return file_.constant(full({}, x, dtype)); }

  /// The primitives that move, pick or reduce elements.
  Name arrangement(const Node& node, const Names& in) {
    const std::string_view operation = node.operation;
    const auto as_scalar = [&](const Name& x) { return file_.add("Squeeze", {x}); };
    const auto integer = [&](int64_t x) { return scalar(x, DType::int64); };
    if (operation == "number") {
      const Name size =
          file_.cast(value_of(node.rules.at(0), node.dtype != DType::int64), onnx_type(node.dtype));
      return node.shape.empty()
                 ? as_scalar(size)
                 : file_.add("Reshape", {size, file_.integers({node.shape.begin(), node.shape.end()})});
    }
    if (operation == "range") return file_.add("Range", {integer(0), as_scalar(numbers(node)), integer(1)});
    if (operation == "reshape")
      return file_.add("Reshape", {in[0], numbers(node)}, {{"allowzero", int64_t{!node.rules.empty()}}});
    if (operation == "broadcast") return file_.add("Expand", {in[0], numbers(node)});
    if (operation == "permute") return transposed(in[0], node.integers());
    if (operation == "slice")
      return file_.add("Slice", {in[0], numbers(node, {1}), numbers(node, {2}), numbers(node, {0})});
    if (operation == "pad") return padded(node, in);
    if (operation == "cumsum") return file_.add("CumSum", {in[0], integer(node.integer(0))});
    if (operation == "top") {
      return file_.add_with_outputs(2, "TopK", {in[0], numbers(node, {1})},
                                    {{"axis", node.integer(0)}, {"largest", node.integer(2)}})[1];
    }
    if (operation == "scatter_add")
      return file_.add("ScatterElements", in, {{"axis", node.integer(0)}, {"reduction", std::string("add")}});
    static const OperatorTable reductions = {
        {"sum", "ReduceSum"}, {"prod", "ReduceProd"}, {"amax", "ReduceMax"}, {"amin", "ReduceMin"}};
    if (reductions.contains(operation)) return file_.add(reductions.at(operation), {in[0], numbers(node)});
    static const OperatorTable along_axis = {{"concat", "Concat"},
                                             {"index_select", "Gather"},
                                             {"gather", "GatherElements"},
                                             {"softmax", "Softmax"},
                                             {"log_softmax", "LogSoftmax"}};
    require(along_axis.contains(operation), node.place, "cannot be exported to ONNX");
    return file_.add(along_axis.at(operation), in, {{"axis", node.integer(0)}});
  }

  /// ONNX takes what goes before each axis, and then what goes after each.
  Name padded(const Node& node, const Names& in) {
    std::vector<size_t> order;
    Integers axes;
    for (size_t i = 0; i < node.numbers.size(); i += 2)
      order.push_back(i), axes.push_back(node.shape.size() - 1 - i / 2);
    for (size_t i = 1; i < node.numbers.size(); i += 2) order.push_back(i);
    return file_.add("Pad", {in[0], numbers(node, order), in[1], file_.integers(axes)});
  }

  Name transposed(const Name& x, const Axes& order) {
    return file_.add("Transpose", {x}, {{"perm", Integers(order.begin(), order.end())}});
  }

  /// ONNX's images are [B, C, H, W]. A runtime cancels the transpositions between one layer and the next.
  Name window(const Node& node, Names in) {
    const auto pair = [&](size_t i) { return Integers{node.integer(i), node.integer(i + 1)}; };
    const bool pools = node.operation == "max_pool2d";
    Attributes settings = {
        {"strides", pair(0)},
        {"pads", Integers{node.integer(2), node.integer(3), node.integer(2), node.integer(3)}},
        {pools ? "kernel_shape" : "dilations", pair(4)}};
    if (!pools) settings["group"] = node.integer(6);
    in[0] = transposed(in[0], {0, 3, 1, 2});
    return transposed(file_.add(pools ? "MaxPool" : "Conv", in, settings), {0, 2, 3, 1});
  }

  /// ONNX has time first, an axis of directions, and the gates in another order.
  Name recurrence(const Node& node, int id, const Names& in) {
    const bool is_lstm = node.operation == "lstm";
    const int64_t hidden = node.shape[2];
    Integers rows;
    for (const int64_t gate : is_lstm ? Integers{0, 3, 1, 2} : Integers{1, 0, 2}) {
      for (int64_t i = 0; i < hidden; ++i) rows.push_back(gate * hidden + i);
    }
    const Name order = file_.constant(Tensor(rows, {1, rows.size()})), first_axis = file_.integers({0});
    const auto reordered = [&](const Name& x) { return file_.add("Gather", {x, order}); };
    Names inputs = {transposed(in[0], {1, 0, 2}),
                    reordered(in[1]),
                    reordered(in[2]),
                    file_.add("Concat", {reordered(in[3]), reordered(in[4])}, {{"axis", int64_t{1}}}),
                    in.size() > 7 ? file_.cast(in[7], OnnxType::int32) : "",
                    file_.add("Unsqueeze", {in[5], first_axis})};
    if (is_lstm) inputs.push_back(file_.add("Unsqueeze", {in[6], first_axis}));
    Attributes settings = {{"hidden_size", hidden},
                           {"direction", std::string(node.integer(0) ? "reverse" : "forward")}};
    if (!is_lstm) settings["linear_before_reset"] = int64_t{1};
    const Names results = file_.add_with_outputs(is_lstm ? 3 : 2, is_lstm ? "LSTM" : "GRU", inputs, settings);
    last_states_[id] = {results.begin() + 1, results.end()};
    return transposed(file_.add("Squeeze", {results[0], file_.integers({1})}), {1, 0, 2});
  }

  /// A node's numbers as an int64 vector: those at the given positions, or all.
  Name numbers(const Node& node, std::vector<size_t> positions = {}) {
    if (positions.empty()) {
      positions.resize(node.numbers.size());
      std::iota(positions.begin(), positions.end(), 0);
    }
    Names runs;  // fixed numbers in a row are one constant
    Integers fixed;
    const auto end_run = [&] {
      if (!fixed.empty()) runs.push_back(file_.integers(std::exchange(fixed, {})));
    };
    for (const size_t i : positions) {
      if (node.rules.contains(i)) {
        end_run();
        runs.push_back(value_of(node.rules.at(i), false));
      } else {
        fixed.push_back(node.integer(i));
      }
    }
    if (runs.empty()) return file_.integers(fixed);
    end_run();
    return runs.size() == 1 ? runs[0] : file_.add("Concat", runs, {{"axis", int64_t{0}}});
  }

  /// A rule's value, as a vector of one int64 or one float64.
  Name value_of(const SizeRule& rule, bool is_real) {
    Name size;
    for (const auto [id, axis] : rule.extents) {
      const Name extent =
          file_.add("Shape", {value(id)}, {{"start", int64_t{axis}}, {"end", int64_t{axis + 1}}});
      size = size.empty() ? extent : file_.add("Mul", {size, extent});
    }
    const auto number = [&](long double x) {
      return file_.constant(full({1}, x, is_real ? DType::float64 : DType::int64));
    };
    if (is_real) size = file_.cast(size, OnnxType::float64);
    if (rule.scale != 1) size = file_.add("Mul", {size, number(rule.scale)});
    if (rule.offset != 0) size = file_.add("Add", {size, number(rule.offset)});
    return rule.power == 1 ? size : file_.add("Pow", {size, number(1.0 / rule.power)});
  }

  OnnxFile& file_;
  const Graph& graph_;
  Names values_, conditions_;
  std::map<int, Names> last_states_;  // of each recurrence
};

}  // namespace

Name add_operators(OnnxFile& file, const Graph& graph, const Names& inputs) {
  return OperatorWriter(file, graph).write(inputs);
}

}  // namespace xtape::exporting
