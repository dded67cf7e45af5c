#include <cmath>

#include <xtape/check.hpp>

#include "loops.hpp"

namespace xtape::exporting {
namespace {

View transposed(View matrices) {
  std::swap(matrices.shape[-2], matrices.shape[-1]);
  std::swap(matrices.strides[-2], matrices.strides[-1]);
  return matrices;
}

/// Images with the border that the node asks for.
View bordered(Loops& loops, const Node& node, const Expression& x, double value) {
  const auto [height, width] = node.attributes.window.padding;
  if (height == 0 && width == 0) return loops.dense(x);
  return padded(loops, x, View::of(full({}, value, x.dtype)), {0, 0, width, width, height, height});
}

/// [B, H', W', kernel height, kernel width, C]: what each place of a window sees of dense images.
View windows_of(View images, const Node& node, Size2d kernel) {
  const Size2d stride = node.attributes.window.stride, dilation = node.attributes.window.dilation;
  const Shape step = images.strides;
  images.shape = {node.shape[0], node.shape[1], node.shape[2], kernel.height, kernel.width, images.shape[3]};
  images.strides = {step[0],
                    step[1] * stride.height,
                    step[2] * stride.width,
                    step[1] * dilation.height,
                    step[2] * dilation.width,
                    1};
  return images;
}

View reduced_over_taps(Loops& loops, const Node& node, const Expression& windows,
                       const Reduction& reduction) {
  View out = loops.allocate(node.dtype, node.shape);
  loops.reduce(out.reshaped(windows.shape().with(3, 1).with(4, 1)), windows, reduction);
  return out;
}

}  // namespace

View padded(Loops& loops, const Expression& x, const View& value, const std::vector<int64_t>& amounts) {
  Shape shape = x.shape();
  const auto axis_of = [&](size_t i) { return shape.size() - 1 - static_cast<int>(i / 2); };
  for (size_t i = 0; i < amounts.size(); ++i) shape[axis_of(i)] += amounts[i];
  View out = loops.allocate(x.dtype, shape), inside = out;
  Expression kept = x;
  for (size_t i = 0; i < amounts.size(); ++i) {
    const int axis = axis_of(i);
    const int64_t amount = amounts[i], ahead = i % 2 == 0 ? std::abs(amount) : 0;
    if (amount < 0) {
      for (View& operand : kept.operands) operand = operand.sliced(axis, ahead, operand.shape[axis] + amount);
    } else {
      const View border = inside.sliced(axis, ahead > 0 ? 0 : inside.shape[axis] - amount, amount);
      loops.assign(border, value.broadcast(border.shape));
      inside = inside.sliced(axis, ahead, inside.shape[axis] - amount);
    }
  }
  loops.assign(inside, kept);
  return out;
}

View multiplied(Loops& loops, const Expression& a, const Expression& b, const Shape& result) {
  View left = loops.stored(a), right = loops.stored(b);
  const int64_t rows = result[-2], depth = left.shape[-1], columns = result[-1];
  // Vectors lie along the columns. With only one, weights on the left can be turned about at no cost.
  if (columns == 1 && rows > 1 && left.array.empty())
    return multiplied(loops, transposed(right), transposed(left), result.with(-2, 1).with(-1, rows))
        .reshaped(result);
  View out = loops.allocate(a.dtype, result);
  if (result.elements() == 0) return out;
  if (columns == 1) {  // or else they lie along the sum
    loops.reduce(out, loops.apply("($ * $)", {left, transposed(right)}, result.with(-1, depth)), summing);
    return out;
  }
  if (right.strides[-1] != 1) right = loops.dense(right);
  Shape shape = result;
  if (right.shape.size() == 2 && left.is_dense()) {  // one tall product is faster than many
    shape = {result.elements() / columns, columns};
    left = left.reshaped({shape[0], depth});
  }
  loops.for_each(
      {shape.begin(), shape.end() - 2},
      {left.broadcast(shape.with(-1, depth)), right.broadcast(shape.with(-2, depth)), out.reshaped(shape)},
      fmt::format("Product<{}, {}, {}, {}, {}, {}, {}>::run($, $, $)", shape[-2], columns, depth,
                  left.strides[-2], left.strides[-1], right.strides[-2], columns));
  return out;
}

View convolved(Loops& loops, const Node& node, const Expression& x, const Expression& weight) {
  const Shape& sizes = weight.shape();
  const int64_t groups = node.attributes.groups, in = sizes[1], out = sizes[0] / groups;
  View seen = windows_of(bordered(loops, node, x, 0), node, {sizes[2], sizes[3]});
  View by_tap = loops.dense(loops.stored(weight).permuted({2, 3, 1, 0}));
  if (in == 1 && out == 1) {  // each channel by itself
    const View taps = by_tap.reshaped({sizes[2], sizes[3], groups});
    return reduced_over_taps(loops, node, loops.apply("($ * $)", {seen, taps}, seen.shape), summing);
  }
  // A product for each group and each row of the result, or for the column of a sequence.
  View result = loops.allocate(node.dtype, node.shape);
  const int along = node.shape[2] == 1 ? 1 : 2, other = 3 - along;
  const bool is_one_run = seen.strides[4] == in;  // a row of taps, side by side
  const std::string product =
      fmt::format("Product<{}, {}, {}, {}, 1, {}, {}, {}, {}, {}, {}>::run($, $, $)", node.shape[along], out,
                  is_one_run ? sizes[3] * in : in, seen.strides[along], sizes[0], result.strides[along],
                  sizes[2], is_one_run ? 1 : sizes[3], seen.strides[3], seen.strides[4]);
  View rows = result;
  seen.strides = {seen.strides[0], seen.strides[other], in};
  by_tap.strides = {0, 0, out};
  rows.strides = {result.strides[0], result.strides[other], out};
  loops.for_each({node.shape[0], node.shape[other], groups}, {seen, by_tap, rows}, product);
  return result;
}

View pooled(Loops& loops, const Node& node, const Expression& x) {
  const View images = bordered(loops, node, x, -HUGE_VAL);
  return reduced_over_taps(loops, node, windows_of(images, node, node.attributes.window.kernel),
                           taking_greatest);
}

View recurred(Loops& loops, const Node& node, const std::vector<Expression>& inputs) {
  using In = trace::RecurrentInput;
  const int64_t batch = node.shape[0], length = node.shape[1], hidden = node.shape[2],
                gates = inputs[In::weight_ih].shape()[0];
  const auto turned = [&](const Expression& weight) { return loops.dense(transposed(loops.stored(weight))); };
  const Shape shares = node.shape.with(2, gates);
  const View from_x = loops.dense(loops.apply(
      "($ + $)",
      {multiplied(loops, inputs[In::x], turned(inputs[In::weight_ih]), shares), inputs[In::bias_ih]},
      shares));
  View outputs = loops.allocate(node.dtype, {batch, length + 2, hidden}).reshaped(node.shape);
  const View hidden_state = last_state(outputs, Primitive::last_hidden);
  const View cell_state = last_state(outputs, Primitive::last_cell);
  loops.assign(hidden_state, inputs[In::hidden]);
  loops.assign(cell_state, inputs[In::cell]);
  const View lengths = inputs.size() > In::lengths ? loops.stored(inputs[In::lengths])
                                                   : View::of(full({batch}, length, DType::int64));
  const auto shared = [](View view) { return view.strides = 0, view; };
  loops.for_each(batch,
                 {from_x, shared(turned(inputs[In::weight_hh])), shared(loops.dense(inputs[In::bias_hh])),
                  lengths, hidden_state, cell_state, outputs},
                 fmt::format("recur<{}, {}, {}, {}>($, $, $, *($), $, $, $)", gates / hidden, hidden, length,
                             node.attributes.reversed));
  return outputs;
}

View last_state(const View& outputs, Primitive part) {
  View state = outputs.reshaped({outputs.shape[0], outputs.shape[2]});
  state.offset += outputs.shape.elements() + (part == Primitive::last_cell ? state.shape.elements() : 0);
  return state;
}

}  // namespace xtape::exporting
