#include <numbers>
#include <numeric>

#include <xtape/check.hpp>

#include "onnx_file.hpp"

namespace xtape::exporting {
namespace {

using Names = std::vector<Name>;
using trace::RecurrentInput, trace::SliceSize;

/// Whether the node must run in float32, since ONNX Runtime has its operator for no other type.
bool is_narrowed(const Node& node) {
  using enum Primitive;
  constexpr Primitive float32_only[] = {tan, asin, acos, atan, sinh, cosh, erf, conv2d, gru, lstm};
  return node.dtype == DType::float64 && std::ranges::count(float32_only, node.primitive) > 0;
}

class OperatorWriter {
 public:
  OperatorWriter(OnnxFile& file, const Graph& graph)
      : file_(file), graph_(graph), values_(graph.nodes.size()), conditions_(graph.nodes.size()) {}

  Name write(const Names& inputs) {
    for (int id = 0; id < std::ssize(graph_.nodes); ++id) {
      const Node& node = graph_.nodes[id];
      const Name result = node.primitive == Primitive::input ? inputs[id] : operators_for(node, id);
      values_[id] = is_narrowed(node) ? file_.cast(result, OnnxType::float64) : result;
    }
    return value(graph_.outputs[0]);
  }

 private:
  // ONNX's comparisons give booleans and its Where takes them, where xtape has 0 and 1. Each form is made
  // only if it is asked for.
  const Name& value(int id) {
    const Node& node = graph_.nodes[id];
    if (values_[id].empty())
      values_[id] = node.primitive == Primitive::constant
                        ? file_.constant(node.value)
                        : file_.cast(conditions_[id], onnx_type(node.dtype));
    return values_[id];
  }
  const Name& condition(int id) {
    if (conditions_[id].empty()) conditions_[id] = file_.cast(value(id), OnnxType::boolean);
    return conditions_[id];
  }

  Names inputs_of(const Node& node) {
    Names in;
    for (const int input : node.inputs) {
      const bool is_condition = node.primitive == Primitive::where && in.empty();
      const Name given = is_condition ? condition(input) : value(input);
      in.push_back(is_narrowed(node) ? file_.cast(given, OnnxType::float32) : given);
    }
    return in;
  }

  /// The name of the node's result, or "" if `value` is to make it when it is first asked for.
  Name operators_for(const Node& node, int id) {
    const Names in = inputs_of(node);
    const trace::Attributes& attributes = node.attributes;
    const int64_t axis = attributes.axis;
    const auto plain = [&](const char* name) { return file_.add(name, in); };
    const auto along_axis = [&](const char* name) { return file_.add(name, in, {{"axis", axis}}); };
    const auto reduction = [&](const char* name) {
      return file_.add(name, {in[0], file_.integers({attributes.axes.begin(), attributes.axes.end()})});
    };
    const auto comparison = [&](const Name& booleans) {
      conditions_[id] = booleans;
      return Name();
    };
    const auto one = [&] { return scalar(1, node.dtype); };
    const auto integer = [&](int64_t x) { return scalar(x, DType::int64); };

    using enum Primitive;
    // clang-format off
    switch (node.primitive) {
      case input: case constant: return "";
      case number: return number_by_rule(node);
      case range: return file_.add("Range", {integer(0), file_.add("Squeeze", {sizes(node)}), integer(1)});
      case cast: return file_.cast(in[0], onnx_type(node.dtype));

      case add: return plain("Add");          case subtract: return plain("Sub");
      case multiply: return plain("Mul");     case divide: return plain("Div");
      case minimum: return plain("Min");      case maximum: return plain("Max");
      case pow: return plain("Pow");          case where: return plain("Where");
      case clamp: return plain("Clip");       case relu: return plain("Relu");
      case sigmoid: return plain("Sigmoid");  case tanh: return plain("Tanh");
      case exp: return plain("Exp");          case log: return plain("Log");
      case sqrt: return plain("Sqrt");        case abs: return plain("Abs");
      case sign: return plain("Sign");        case erf: return plain("Erf");
      case sin: return plain("Sin");          case tan: return plain("Tan");
      case asin: return plain("Asin");        case acos: return plain("Acos");
      case atan: return plain("Atan");        case sinh: return plain("Sinh");
      case cosh: return plain("Cosh");        case floor: return plain("Floor");
      case ceil: return plain("Ceil");        case round: return plain("Round");
      case matmul: return plain("MatMul");
      case less: return comparison(plain("Less"));
      case greater: return comparison(plain("Greater"));
      case less_equal: return comparison(plain("LessOrEqual"));
      case equal: return comparison(plain("Equal"));
      case not_equal: return comparison(file_.add("Not", {plain("Equal")}));
      case cos: return cosine(node, in[0]);
      case remainder: return floored_remainder(node, in);
      case trunc: return file_.add("Mul", {plain("Sign"), file_.add("Floor", {plain("Abs")})});
      case log1p:
        return with_series_near_zero(node, in[0], file_.add("Log", {file_.add("Add", {in[0], one()})}),
                                     -1.0 / 2, 1.0 / 3);
      case expm1:
        return with_series_near_zero(node, in[0], file_.add("Sub", {plain("Exp"), one()}), 1.0 / 2, 1.0 / 6);

      case sum: return reduction("ReduceSum");   case prod: return reduction("ReduceProd");
      case amax: return reduction("ReduceMax");  case amin: return reduction("ReduceMin");
      case reshape:
        return file_.add("Reshape", {in[0], sizes(node)}, {{"allowzero", int64_t{!node.rules.empty()}}});
      case broadcast: return file_.add("Expand", {in[0], sizes(node)});
      case permute: return transposed(in[0], attributes.axes);
      case slice:
        return file_.add("Slice", {in[0], sizes(node, {SliceSize::start}), sizes(node, {SliceSize::stop}),
                                   file_.integers({axis})});
      case pad: return padded(node, in);
      case concat: return along_axis("Concat");
      case index_select: return along_axis("Gather");
      case gather: return along_axis("GatherElements");
      case scatter_add:
        return file_.add("ScatterElements", in, {{"axis", axis}, {"reduction", std::string("add")}});
      case top:
        return file_.add_with_outputs(2, "TopK", {in[0], sizes(node)},
                                      {{"axis", axis}, {"largest", int64_t{attributes.descending}}})[1];
      case cumsum: return file_.add("CumSum", {in[0], integer(axis)});

      case conv2d: case max_pool2d: return window(node, in);
      case gru: case lstm: return recurrence(node, id, in);
      case last_hidden: return last_state(node, last_states_.at(node.inputs[0]).front());
      case last_cell: return last_state(node, last_states_.at(node.inputs[0]).back());
      case softmax: return along_axis("Softmax");
      case log_softmax: return along_axis("LogSoftmax");
      case layer_norm:
        return file_.add("LayerNormalization", in, {{"epsilon", static_cast<float>(attributes.eps)}});
    }
    // clang-format on
    fail(ErrorCode::constraint, node.place, "cannot be exported to ONNX");
  }

  /// In float64 ONNX Runtime has only a sine, and the angles may be too large for float32.
  Name cosine(const Node& node, const Name& x) {
    if (node.dtype != DType::float64) return file_.add("Cos", {x});
    return file_.add("Sin", {file_.add("Add", {x, scalar(std::numbers::pi / 2, node.dtype)})});
  }

  /// For floats, Mod has the sign of the dividend, and xtape's remainder that of the divisor.
  Name floored_remainder(const Node& node, const Names& in) {
    if (node.dtype == DType::int64) return file_.add("Mod", in);
    const Name rest = file_.add("Mod", in, {{"fmod", int64_t{1}}});
    const Name signs_differ =
        file_.add("Less", {file_.add("Mul", {rest, file_.add("Sign", {in[1]})}), scalar(0, node.dtype)});
    return file_.add("Where", {signs_differ, file_.add("Add", {rest, in[1]}), rest});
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

  Name number_by_rule(const Node& node) {
    const Name size =
        file_.cast(value_of(node.rules.at(0), node.dtype != DType::int64), onnx_type(node.dtype));
    if (node.shape.empty()) return file_.add("Squeeze", {size});
    return file_.add("Reshape", {size, file_.integers({node.shape.begin(), node.shape.end()})});
  }

  /// ONNX takes what goes before each axis, and then what goes after each.
  Name padded(const Node& node, const Names& in) {
    std::vector<size_t> order;
    Integers axes;
    const size_t pairs = node.attributes.sizes.size() / 2;
    for (size_t i = 0; i < pairs; ++i) {
      order.push_back(2 * i);
      axes.push_back(node.shape.size() - 1 - i);
    }
    for (size_t i = 0; i < pairs; ++i) order.push_back(2 * i + 1);
    return file_.add("Pad", {in[0], sizes(node, order), in[1], file_.integers(axes)});
  }

  Name transposed(const Name& x, const Axes& order) {
    return file_.add("Transpose", {x}, {{"perm", Integers(order.begin(), order.end())}});
  }

  /// ONNX's images are [B, C, H, W]. A runtime cancels the transpositions between one layer and the next.
  Name window(const Node& node, Names in) {
    const auto& [kernel, stride, padding, dilation] = node.attributes.window;
    const auto pair = [](Size2d size) { return Integers{size.height, size.width}; };
    const bool pools = node.primitive == Primitive::max_pool2d;
    Attributes settings = {{"strides", pair(stride)},
                           {"pads", Integers{padding.height, padding.width, padding.height, padding.width}},
                           {pools ? "kernel_shape" : "dilations", pair(pools ? kernel : dilation)}};
    if (!pools) settings["group"] = node.attributes.groups;
    in[0] = transposed(in[0], {0, 3, 1, 2});
    return transposed(file_.add(pools ? "MaxPool" : "Conv", in, settings), {0, 2, 3, 1});
  }

  /// ONNX has time first, an axis of directions, and the gates in another order.
  Name recurrence(const Node& node, int id, const Names& in) {
    const bool is_lstm = node.primitive == Primitive::lstm;
    const int64_t hidden = node.shape[2];
    Integers rows;
    for (const int64_t gate : is_lstm ? Integers{0, 3, 1, 2} : Integers{1, 0, 2}) {
      for (int64_t i = 0; i < hidden; ++i) rows.push_back(gate * hidden + i);
    }
    const Name order = file_.constant(Tensor(rows, {1, rows.size()})), first_axis = file_.integers({0});
    const auto reordered = [&](const Name& x) { return file_.add("Gather", {x, order}); };
    Names inputs = {
        transposed(in[RecurrentInput::x], {1, 0, 2}),
        reordered(in[RecurrentInput::weight_ih]),
        reordered(in[RecurrentInput::weight_hh]),
        file_.add("Concat", {reordered(in[RecurrentInput::bias_ih]), reordered(in[RecurrentInput::bias_hh])},
                  {{"axis", int64_t{1}}}),
        in.size() > RecurrentInput::lengths ? file_.cast(in[RecurrentInput::lengths], OnnxType::int32) : "",
        file_.add("Unsqueeze", {in[RecurrentInput::hidden], first_axis})};
    if (is_lstm) inputs.push_back(file_.add("Unsqueeze", {in[RecurrentInput::cell], first_axis}));
    Attributes settings = {{"hidden_size", hidden},
                           {"direction", std::string(node.attributes.reversed ? "reverse" : "forward")}};
    if (!is_lstm) settings["linear_before_reset"] = int64_t{1};
    const Names results = file_.add_with_outputs(is_lstm ? 3 : 2, is_lstm ? "LSTM" : "GRU", inputs, settings);
    last_states_[id] = {results.begin() + 1, results.end()};
    return transposed(file_.add("Squeeze", {results[0], file_.integers({1})}), {1, 0, 2});
  }

  Name last_state(const Node& node, const Name& by_direction) {
    return file_.cast(file_.add("Squeeze", {by_direction, file_.integers({0})}), onnx_type(node.dtype));
  }

  /// A node's sizes as an int64 vector: those at the given positions, or all.
  Name sizes(const Node& node, std::vector<size_t> positions = {}) {
    if (positions.empty()) {
      positions.resize(node.attributes.sizes.size());
      std::iota(positions.begin(), positions.end(), 0);
    }
    Names runs;  // fixed sizes in a row are one constant
    Integers fixed;
    const auto end_run = [&] {
      if (!fixed.empty()) runs.push_back(file_.integers(std::exchange(fixed, {})));
    };
    for (const size_t i : positions) {
      if (node.rules.contains(i)) {
        end_run();
        runs.push_back(value_of(node.rules.at(i), false));
      } else {
        fixed.push_back(node.attributes.sizes[i]);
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
