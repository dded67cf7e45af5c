#include "traced.hpp"

#include <xtape/arrays.hpp>

#include "apply.hpp"
#include "loops/fold.hpp"
#include "loops/strided.hpp"

namespace xtape::trace {
namespace {

template <class Formula, class... Listed>
constexpr bool is_one_of = (std::is_same_v<Formula, Listed> || ...);

/// The simplest formulas are primitives, and the others run on tensors.
template <class Formula>
Tensor formula_as(const void* object, const Tensor& x) {
  using namespace formulas;
  const auto& formula = *static_cast<const Formula*>(object);
  const auto compute = [&] { return evaluate(Formula::name, AnyFormula(formula), x, nullptr); };
  if constexpr (std::is_same_v<Formula, Clamp>) {
    return primitive("clamp", {x, full({}, formula.low, x.dtype()), full({}, formula.high, x.dtype())}, {},
                     compute);
  } else if constexpr (is_one_of<Formula, Relu, Sigmoid, Tanh, Exp, Log, Log1p, Sqrt, Abs, Sin, Cos, Erf>) {
    return primitive(Formula::name, {x}, {}, compute);
  } else {
    return formula.value(x);
  }
}

template <class... Formulas>
Tensor formula_among(formulas::List<Formulas...>, AnyFormula formula, const Tensor& x) {
  return std::array{formula_as<Formulas>...}[formula.position](formula.object, x);
}

}  // namespace

Tensor zip(kernels::Zip operation, const Shape& shape, Inputs inputs) {
  using enum kernels::Zip;
  std::vector<Tensor> operands;
  for (const Tensor* input : inputs) operands.push_back(*input);
  const auto named = [&](std::string_view name, std::vector<Number> numbers = {}) {
    return primitive(name, operands, std::move(numbers),
                     [&] { return xtape::zip(operation, shape, inputs); });
  };
  // clang-format off
  switch (operation) {
    case add: return named("add");
    case subtract: return named("subtract");
    case multiply: return named("multiply");
    case divide: return named("divide");
    case power: return named("pow");
    case minimum: return named("minimum");
    case maximum: return named("maximum");
    case less: return named("less");
    case greater: return named("greater");
    case equal: return named("equal");
    case less_equal: return named("less_equal");
    case not_equal: return named("not_equal");
    case where: return named("where");
    case chain: return xtape::where(operands[1], operands[0] * operands[1], 0);
    case copy: break;
  }
  // clang-format on
  return named("broadcast", {shape.begin(), shape.end()});
}

Tensor view(const Tensor& x, const Shape& shape) {
  return primitive("reshape", {x}, {shape.begin(), shape.end()}, [&] { return Internals::view(x, shape); });
}

Tensor fold(kernels::Fold kind, const Tensor& x, AxisSet axes) {
  using enum kernels::Fold;
  if (kind == sum_of_squares) return trace::fold(sum, x * x, axes);
  std::vector<Number> listed;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes[axis]) listed.emplace_back(axis);
  }
  if (listed.empty()) return x;
  const char* name = kind == sum ? "sum" : kind == product ? "prod" : kind == maximum ? "amax" : "amin";
  return primitive(name, {x}, listed, [&] { return xtape::fold(kind, x, axes); });
}

Tensor formula(AnyFormula formula, const Tensor& x) { return formula_among(formulas::All(), formula, x); }

Tensor range(int64_t count, long double start, long double step, DType dtype) {
  const Tensor counted = primitive("range", {}, {count}, [&] { return arange(count, DType::int64); });
  return (counted.to(dtype == DType::int64 ? dtype : DType::float64) * step + start).to(dtype);
}

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const Tensor scale = weight.defined() ? weight : ones({x.shape().back()}, x.dtype());
  const Tensor shift = bias.defined() ? bias : zeros({x.shape().back()}, x.dtype());
  return primitive("layer_norm", {x, scale, shift}, {eps},
                   [&] { return xtape::layer_norm(x, scale, shift, eps); });
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvolutionOptions& options) {
  const auto& [stride, padding, dilation, groups] = options;
  const Tensor y = primitive(
      "conv2d", {x, weight},
      {stride.height, stride.width, padding.height, padding.width, dilation.height, dilation.width, groups},
      [&] { return xtape::conv2d(x, weight, {}, options); });
  return bias.defined() ? y + bias : y;
}

/// A convolution, with the kernel turned about, of the pixels set a stride apart.
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const SlidingWindow& window, Size2d output_padding, int64_t groups) {
  const auto& [kernel, stride, padding, dilation] = window;
  const Tensor gapped =
      pad(unsqueeze(unsqueeze(x, 3), 2), {0, 0, 0, stride.width - 1, 0, 0, 0, stride.height - 1});
  const int64_t above = dilation.height * (kernel.height - 1) - padding.height,
                left = dilation.width * (kernel.width - 1) - padding.width;
  const Tensor padded =
      pad(flatten(flatten(gapped, 3, 4), 1, 2), {0, 0, left, left + output_padding.width - (stride.width - 1),
                                                 above, above + output_padding.height - (stride.height - 1)});
  const Tensor by_group = reshape(weight, {groups, -1, weight.shape()[1], kernel.height, kernel.width});
  const Tensor turned = flip(flatten(transpose(by_group, 1, 2), 0, 1), {2, 3});
  return trace::conv2d(padded, turned, bias, {.dilation = dilation, .groups = groups});
}

RecurrentResult recurrence(RecurrentCell cell, const Tensor& x, RecurrentWeights weights,
                           RecurrenceOptions options) {
  const auto fill_in = [&](Tensor& given, const Shape& shape) {
    if (!given.defined()) given = zeros(shape, x.dtype());
  };
  const bool is_lstm = cell == RecurrentCell::lstm, gives_last = std::exchange(options.gives_last, true);
  const Shape &sizes = weights.weight_hh.shape(), state{x.shape()[0], sizes[1]};
  fill_in(weights.bias_ih, sizes[0]), fill_in(weights.bias_hh, sizes[0]);
  fill_in(options.first.hidden, state);
  if (is_lstm) fill_in(options.first.cell, state);
  const RecurrentState& first = options.first;
  std::vector<Tensor> inputs = {x,
                                weights.weight_ih,
                                weights.weight_hh,
                                weights.bias_ih,
                                weights.bias_hh,
                                first.hidden,
                                is_lstm ? first.cell : first.hidden};
  if (options.lengths.defined()) inputs.push_back(options.lengths);

  RecurrentState last;
  const Tensor output = primitive(name_of(cell), inputs, {options.reversed}, [&] {
    const RecurrentResult result = xtape::recurrence(cell, x, weights, options);
    last = result.last;
    return result.output;
  });
  if (!gives_last) return {output};
  const auto last_state = [&](int part, const Tensor& at_first, const Tensor& at_last) {
    const Tensor state = primitive("last_state", {output}, {part}, [&] { return at_last; });
    // ONNX Runtime gives zeros for a sequence with no positions.
    return options.lengths.defined() ? where(unsqueeze(options.lengths, 1), state, at_first) : state;
  };
  return {
      output,
      {last_state(0, first.hidden, last.hidden), is_lstm ? last_state(1, first.cell, last.cell) : Tensor()}};
}

}  // namespace xtape::trace
