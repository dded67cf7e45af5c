#include "function.hpp"

#include <algorithm>

#include <xtape/check.hpp>

#include "layer_loops.hpp"

namespace xtape::exporting {
namespace {

/// A primitive that works element by element, with a $ for each operand; empty for any other.
std::string elementwise_text(std::string_view operation) {
  static const std::map<std::string_view, std::string> texts = {
      {"add", "($ + $)"},
      {"subtract", "($ - $)"},
      {"multiply", "($ * $)"},
      {"divide", "($ / $)"},
      {"less", "one_if<V>($ < $)"},
      {"greater", "one_if<V>($ > $)"},
      {"less_equal", "one_if<V>($ <= $)"},
      {"equal", "one_if<V>($ == $)"},
      {"not_equal", "one_if<V>($ != $)"},
      {"minimum", "minimum($, $)"},
      {"maximum", "maximum($, $)"},
      {"where", "where($, $, $)"},
      {"clamp", "clamp($, $, $)"},
      {"pow", "by_lane([](T a, T b) { return std::pow(a, b); }, $, $)"},
      {"remainder", "by_lane(remainder<T>, $, $)"},
      {"round", "by_lane([](T a) { return std::nearbyint(a); }, $)"}};
  if (texts.contains(operation)) return texts.at(operation);
  for (const char* own : {"relu", "sigmoid", "tanh", "exp", "erf", "abs", "sign"}) {
    if (operation == own) return fmt::format("{}($)", own);
  }
  for (const char* standard : {"log", "log1p", "expm1", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan",
                               "sinh", "cosh", "floor", "ceil", "trunc"}) {
    if (operation == standard) return fmt::format("by_lane([](T a) {{ return std::{}(a); }}, $)", standard);
  }
  return "";
}

class FunctionWriter {
 public:
  FunctionWriter(Code& code, const Graph& graph)
      : graph_(graph), loops_(code), values_(graph.nodes.size()), uses_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) {
      for (const int input : node.inputs) ++uses_[input];
    }
    for (const int output : graph.outputs) ++uses_[output];
  }

  Function write(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
    auto next_input = inputs.begin();
    for (size_t id = 0; id < graph_.nodes.size(); ++id) {
      const Node& node = graph_.nodes[id];
      const Expression value =
          node.operation == "input" ? View::dense(*next_input++, node.dtype, node.shape) : value_of(node);
      for (const int input : node.inputs) {
        if (--uses_[input] == 0) values_[input] = {};  // which frees its room
      }
      // What is used once waits, to become part of the loop that uses it.
      values_[id] = uses_[id] > 1 ? loops_.stored(value) : value;
    }
    // A state is both read and written, so every result is finished before the first is handed over.
    std::vector<Expression> results;
    for (const int output : graph_.outputs)
      results.push_back(results.empty() ? values_[output] : copied(values_[output]));
    for (size_t i = 0; i < outputs.size(); ++i)
      loops_.assign(View::dense(outputs[i], results[i].dtype, results[i].shape()), results[i]);
    return {loops_.text, most_steps_};
  }

 private:
  Expression value_of(const Node& node) {
    const std::string_view operation = node.operation;
    if (!node.rules.empty()) return at_position(node);
    if (operation == "constant") return View::of(node.value);
    std::vector<Expression> in;
    for (const int input : node.inputs) in.push_back(values_[input]);
    if (operation == "not_equal" && node.inputs[0] == node.inputs[1] && node.dtype != DType::int64)
      return loops_.apply("is_nan($)", {in[0]}, node.shape);
    if (const std::string text = elementwise_text(operation); !text.empty())
      return loops_.apply(text, in, node.shape);

    if (operation == "cast") {
      Expression converted = loops_.stored(in[0]);
      converted.dtype = node.dtype;
      return converted;
    }
    if (operation == "reshape") return loops_.dense(in[0]).reshaped(node.shape);
    if (operation == "broadcast") return loops_.stored(in[0]).broadcast(node.shape);
    if (operation == "permute") return loops_.stored(in[0]).permuted(node.integers());
    if (operation == "slice") return slice(node, loops_.stored(in[0]));
    if (operation == "pad") return padded(loops_, in[0], loops_.stored(in[1]), node.numbers);
    if (operation == "matmul") return multiplied(loops_, in[0], in[1], node.shape);
    if (operation == "conv2d") return convolved(loops_, node, in[0], in[1]);
    if (operation == "max_pool2d") return pooled(loops_, node, in[0]);
    if (operation == "gru" || operation == "lstm") return recurred(loops_, node, in);
    if (operation == "last_state") return last_state(in[0].operands[0], node.integer(0));

    const View out = loops_.allocate(node.dtype, node.shape);
    if (operation == "sum" || operation == "prod" || operation == "amax" || operation == "amin") {
      loops_.reduce(out, in[0], reduction_named(operation));
    } else if (operation == "concat") {
      const int axis = node.integer(0);
      for (int64_t start = 0; const Expression& part : in) {
        loops_.assign(out.sliced(axis, start, part.shape()[axis]), part);
        start += part.shape()[axis];
      }
    } else {
      along_axis(node, in, out);
    }
    return out;
  }

  static View slice(const Node& node, const View& x) {
    const int axis = node.integer(0);
    const int64_t start = node.integer(1), extent = x.shape[axis];
    return x.sliced(axis, std::clamp<int64_t>(start < 0 ? start + extent : start, 0, extent),
                    node.shape[axis]);
  }

  void along_axis(const Node& node, const std::vector<Expression>& in, const View& out) {
    const std::string_view operation = node.operation;
    const int axis = node.integer(0);
    const View x = loops_.dense(in[0]);
    const int64_t extent = x.shape[axis], stride = x.strides[axis];
    const auto call = [&](std::string_view name, const std::string& rest) {
      return fmt::format("{}<{}, {}{}", name, extent, stride, rest);
    };
    const auto line_starts = [&](View view) { return view.strides[axis] = 0, view; };
    if (operation == "index_select") {
      const View index = loops_.dense(in[1]);
      const Shape rows{Shape(x.shape.begin(), x.shape.begin() + axis).elements(), index.shape.elements(),
                       stride};
      loops_.for_each({rows[0], rows[1]},
                      {out.reshaped(rows), x.reshaped({rows[0], 1, extent * stride}).broadcast(rows),
                       index.reshaped({rows[1], 1}).broadcast(rows)},
                      call("take", fmt::format(", {}>($, $, *($))", stride)));
    } else if (operation == "gather") {
      loops_.for_each(out.shape, {out, line_starts(x), loops_.stored(in[1])},
                      call("take", ", 1>($, $, *($))"));
    } else if (operation == "scatter_add") {
      loops_.assign(out, x);
      loops_.for_each(in[1].shape(), {line_starts(out), loops_.stored(in[1]), loops_.stored(in[2])},
                      call("add_at", ">($, *($), *($))"));
    } else if (operation == "cumsum") {
      loops_.for_each(x.shape.with(axis, 1), {out, x}, call("running_sum", ">($, $)"));
    } else if (operation == "top") {
      const View order = loops_.allocate(DType::int64, extent).sliced(0, 0, 1).broadcast(x.shape);
      loops_.for_each(x.shape.with(axis, 1), {out, x, order},
                      call("top", fmt::format(", {}, {}>($, $, $)", node.integer(1), node.integer(2) != 0)));
    } else {
      fail(ErrorCode::constraint, node.place, "cannot be exported as a header");
    }
  }

  /// A number, or a slice of a table, that moves on with the position.
  View at_position(const Node& node) {
    const bool is_slice = node.operation == "slice" && node.rules.contains(1);
    const SizeRule& rule = node.rules.begin()->second;
    require((node.operation == "number" || (is_slice && rule.scale > 0 && node.integer(1) >= 0)) &&
                rule.extents.size() == 1 && rule.power == 1,
            node.place, "it depends on the position in a way that a step cannot follow");
    if (!is_slice) {
      View out = loops_.allocate(node.dtype, node.shape);
      loops_.for_each({}, {out},
                      fmt::format("*($) = static_cast<{}>({:.16e} * static_cast<double>(position) + {:.16e})",
                                  type_name(node.dtype), double(rule.scale), double(rule.offset)));
      return out;
    }
    const int axis = node.integer(0);
    const auto scale = static_cast<int64_t>(rule.scale), offset = static_cast<int64_t>(rule.offset);
    View x = loops_.stored(values_[node.inputs[0]]);
    most_steps_ = std::min(most_steps_, (x.shape[axis] - node.shape[axis] - offset) / scale + 1);
    x.array = fmt::format("{} + position * {}", loops_.name_of(x), scale * x.strides[axis]);
    return x.sliced(axis, offset, node.shape[axis]);
  }

  /// The values, in the workspace.
  View copied(const Expression& x) {
    if (x.is_view() && x.operands[0].room) return x.operands[0];
    View out = loops_.allocate(x.dtype, x.shape());
    loops_.assign(out, x);
    return out;
  }

  const Graph& graph_;
  Loops loops_;
  std::vector<Expression> values_;
  std::vector<int> uses_;  // that are still to come
  int64_t most_steps_ = INT64_MAX;
};

}  // namespace

Function write_function(Code& code, const Graph& graph, const std::vector<std::string>& inputs,
                        const std::vector<std::string>& outputs) {
  return FunctionWriter(code, graph).write(inputs, outputs);
}

}  // namespace xtape::exporting
