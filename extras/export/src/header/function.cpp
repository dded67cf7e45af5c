#include <algorithm>

#include <xtape/check.hpp>
#include <xtape/detail/header_code.hpp>

#include "loops.hpp"

namespace xtape::exporting {
namespace {

using trace::SliceSize;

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
      const Expression value = node.primitive == Primitive::input
                                   ? View::dense(*next_input++, node.dtype, node.shape)
                                   : value_of(node);
      for (const int input : node.inputs) {
        if (--uses_[input] == 0) values_[input] = {};  // which frees its room
      }
      // What is used once waits, to become part of the loop that uses it.
      values_[id] = uses_[id] > 1 ? loops_.stored(value) : value;
    }
    // A state is both read and written, so every result is finished before the first is handed over.
    std::vector<Expression> results;
    results.reserve(graph_.outputs.size());
    for (const int output : graph_.outputs)
      results.push_back(results.empty() ? values_[output] : copied(values_[output]));
    for (size_t i = 0; i < outputs.size(); ++i)
      loops_.assign(View::dense(outputs[i], results[i].dtype, results[i].shape()), results[i]);
    return {loops_.text, most_steps_};
  }

 private:
  Expression value_of(const Node& node) {
    if (!node.rules.empty()) return at_position(node);
    std::vector<Expression> in;
    in.reserve(node.inputs.size());
    for (const int input : node.inputs) in.push_back(values_[input]);
    const auto each = [&](std::string_view text) { return loops_.apply(text, in, node.shape); };
    const char* const name = name_of(node.primitive);

    using enum Primitive;
    // clang-format off
    switch (node.primitive) {
      case constant: return View::of(node.value);
      case cast: return converted(in[0], node.dtype);

      case add: return each("($ + $)");
      case subtract: return each("($ - $)");
      case multiply: return each("($ * $)");
      case divide: return each("($ / $)");
      case less: return each("one_if<V>($ < $)");
      case greater: return each("one_if<V>($ > $)");
      case less_equal: return each("one_if<V>($ <= $)");
      case equal: return each("one_if<V>($ == $)");
      case not_equal:
        if (node.inputs[0] != node.inputs[1] || node.dtype == DType::int64) return each("one_if<V>($ != $)");
        return loops_.apply("is_nan($)", {in[0]}, node.shape);
      case pow: return each("by_lane([](T a, T b) { return std::pow(a, b); }, $, $)");
      case remainder: return each("by_lane(remainder<T>, $, $)");
      case round: return each("by_lane([](T a) { return std::nearbyint(a); }, $)");
      // The header's runtime has these under their own names, and the standard library has the next.
      case relu: case sigmoid: case tanh: case exp: case erf: case abs: case sign:
        return each(fmt::format("{}($)", name));
      case minimum: case maximum: return each(fmt::format("{}($, $)", name));
      case where: case clamp: return each(fmt::format("{}($, $, $)", name));
      case log: case log1p: case expm1: case sqrt: case sin: case cos: case tan: case asin: case acos:
      case atan: case sinh: case cosh: case floor: case ceil: case trunc:
        return each(fmt::format("by_lane([](T a) {{ return std::{}(a); }}, $)", name));

      case sum: return reduced(node, in[0], summing);
      case prod: return reduced(node, in[0], multiplying);
      case amax: return reduced(node, in[0], taking_greatest);
      case amin: return reduced(node, in[0], taking_least);
      case reshape: return loops_.dense(in[0]).reshaped(node.shape);
      case broadcast: return loops_.stored(in[0]).broadcast(node.shape);
      case permute: return loops_.stored(in[0]).permuted(node.attributes.axes);
      case slice: return sliced(node, loops_.stored(in[0]));
      case pad: return padded(loops_, in[0], loops_.stored(in[1]), node.attributes.sizes);
      case concat: return joined(node, in);
      case index_select: return selected(lines_of(node, in[0]), in[1]);
      case gather: return gathered(lines_of(node, in[0]), in[1]);
      case scatter_add: return scattered(lines_of(node, in[0]), in[1], in[2]);
      case top: return top_positions(lines_of(node, in[0]), node.attributes.descending);
      case cumsum: return running_sums(lines_of(node, in[0]));

      case matmul: return multiplied(loops_, in[0], in[1], node.shape);
      case conv2d: return convolved(loops_, node, in[0], in[1]);
      case max_pool2d: return pooled(loops_, node, in[0]);
      case gru: case lstm: return recurred(loops_, node, in);
      case last_hidden: case last_cell: return last_state(in[0].operands[0], node.primitive);
      // These never get here: the first three are given, constant or ruled, and the rest are traced as their
      // definitions.
      case input: case range: case number: case softmax: case log_softmax: case layer_norm: break;
    }
    // clang-format on
    fail(ErrorCode::constraint, node.place, "cannot be exported as a header");
  }

  Expression converted(const Expression& x, DType dtype) {
    Expression out = loops_.stored(x);
    out.dtype = dtype;
    return out;
  }

  View reduced(const Node& node, const Expression& x, const Reduction& reduction) {
    View out = loops_.allocate(node.dtype, node.shape);
    loops_.reduce(out, x, reduction);
    return out;
  }

  View joined(const Node& node, const std::vector<Expression>& parts) {
    View out = loops_.allocate(node.dtype, node.shape);
    const int axis = node.attributes.axis;
    for (int64_t start = 0; const Expression& part : parts) {
      loops_.assign(out.sliced(axis, start, part.shape()[axis]), part);
      start += part.shape()[axis];
    }
    return out;
  }

  static View sliced(const Node& node, const View& x) {
    const int axis = node.attributes.axis;
    const int64_t start = node.attributes.sizes[SliceSize::start], extent = x.shape[axis];
    return x.sliced(axis, std::clamp<int64_t>(start < 0 ? start + extent : start, 0, extent),
                    node.shape[axis]);
  }

  /// For a primitive that works along one axis: its dense input, and room for its result.
  struct Lines {
    View out, x;
    int axis;

    /// The first two arguments of the runtime's templates.
    std::string extent_and_stride() const { return fmt::format("{}, {}", x.shape[axis], x.strides[axis]); }
    View starts_in(View view) const {
      view.strides[axis] = 0;
      return view;
    }
  };
  Lines lines_of(const Node& node, const Expression& x) {
    return {loops_.allocate(node.dtype, node.shape), loops_.dense(x), node.attributes.axis};
  }

  View selected(const Lines& lines, const Expression& positions) {
    const auto& [out, x, axis] = lines;
    const View index = loops_.dense(positions);
    const int64_t inner = x.strides[axis];
    const Shape rows{Shape(x.shape.begin(), x.shape.begin() + axis).elements(), index.shape.elements(),
                     inner};
    loops_.for_each({rows[0], rows[1]},
                    {out.reshaped(rows), x.reshaped({rows[0], 1, x.shape[axis] * inner}).broadcast(rows),
                     index.reshaped({rows[1], 1}).broadcast(rows)},
                    fmt::format("take<{}, {}>($, $, *($))", lines.extent_and_stride(), inner));
    return out;
  }

  View gathered(const Lines& lines, const Expression& index) {
    loops_.for_each(lines.out.shape, {lines.out, lines.starts_in(lines.x), loops_.stored(index)},
                    fmt::format("take<{}, 1>($, $, *($))", lines.extent_and_stride()));
    return lines.out;
  }

  View scattered(const Lines& lines, const Expression& index, const Expression& source) {
    loops_.assign(lines.out, lines.x);
    loops_.for_each(index.shape(), {lines.starts_in(lines.out), loops_.stored(index), loops_.stored(source)},
                    fmt::format("add_at<{}>($, *($), *($))", lines.extent_and_stride()));
    return lines.out;
  }

  View top_positions(const Lines& lines, bool descending) {
    const auto& [out, x, axis] = lines;
    const View order = loops_.allocate(DType::int64, x.shape[axis]).sliced(0, 0, 1).broadcast(x.shape);
    loops_.for_each(
        x.shape.with(axis, 1), {out, x, order},
        fmt::format("top<{}, {}, {}>($, $, $)", lines.extent_and_stride(), out.shape[axis], descending));
    return out;
  }

  View running_sums(const Lines& lines) {
    loops_.for_each(lines.x.shape.with(lines.axis, 1), {lines.out, lines.x},
                    fmt::format("running_sum<{}>($, $)", lines.extent_and_stride()));
    return lines.out;
  }

  /// A number, or a slice of a table, that moves on with the position.
  View at_position(const Node& node) {
    const bool is_slice = node.primitive == Primitive::slice && node.rules.contains(SliceSize::start);
    const SizeRule& rule = node.rules.begin()->second;
    require((node.primitive == Primitive::number ||
             (is_slice && rule.scale > 0 && node.attributes.sizes[SliceSize::start] >= 0)) &&
                rule.extents.size() == 1 && rule.power == 1,
            node.place, "it depends on the position in a way that a step cannot follow");
    if (!is_slice) {
      View out = loops_.allocate(node.dtype, node.shape);
      loops_.for_each({}, {out},
                      fmt::format("*($) = static_cast<{}>({:.16e} * static_cast<double>(position) + {:.16e})",
                                  type_name(node.dtype), double(rule.scale), double(rule.offset)));
      return out;
    }
    const int axis = node.attributes.axis;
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
