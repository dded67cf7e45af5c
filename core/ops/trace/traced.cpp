#include "traced.hpp"

#include <xtape/arrays.hpp>

#include "ops/apply.hpp"

namespace xtape::trace {
namespace {

/// The simplest formulas are primitives. The others run on tensors.
template <class Formula>
constexpr std::optional<Primitive> primitive_of = {};
// clang-format off
template <> constexpr std::optional primitive_of<formulas::Relu> = Primitive::relu;
template <> constexpr std::optional primitive_of<formulas::Sigmoid> = Primitive::sigmoid;
template <> constexpr std::optional primitive_of<formulas::Tanh> = Primitive::tanh;
template <> constexpr std::optional primitive_of<formulas::Exp> = Primitive::exp;
template <> constexpr std::optional primitive_of<formulas::Log> = Primitive::log;
template <> constexpr std::optional primitive_of<formulas::Log1p> = Primitive::log1p;
template <> constexpr std::optional primitive_of<formulas::Sqrt> = Primitive::sqrt;
template <> constexpr std::optional primitive_of<formulas::Abs> = Primitive::abs;
template <> constexpr std::optional primitive_of<formulas::Sin> = Primitive::sin;
template <> constexpr std::optional primitive_of<formulas::Cos> = Primitive::cos;
template <> constexpr std::optional primitive_of<formulas::Erf> = Primitive::erf;
// clang-format on

template <class Formula>
Tensor formula_as(const void* object, const Tensor& x) {
  const auto& formula = *static_cast<const Formula*>(object);
  const auto compute = [&] { return evaluate(Formula::name, AnyFormula(formula), x, nullptr); };
  if constexpr (std::is_same_v<Formula, formulas::Clamp>) {
    return add_node(Primitive::clamp,
                    {x, full({}, formula.low, x.dtype()), full({}, formula.high, x.dtype())}, {}, compute);
  } else if constexpr (primitive_of<Formula>.has_value()) {
    return add_node(*primitive_of<Formula>, {x}, {}, compute);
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
  const auto node = [&](Primitive primitive, const Attributes& attributes = {}) {
    return add_node(primitive, operands, attributes, [&] { return xtape::zip(operation, shape, inputs); });
  };
  // clang-format off
  switch (operation) {
    case add: return node(Primitive::add);
    case subtract: return node(Primitive::subtract);
    case multiply: return node(Primitive::multiply);
    case divide: return node(Primitive::divide);
    case power: return node(Primitive::pow);
    case minimum: return node(Primitive::minimum);
    case maximum: return node(Primitive::maximum);
    case less: return node(Primitive::less);
    case greater: return node(Primitive::greater);
    case equal: return node(Primitive::equal);
    case less_equal: return node(Primitive::less_equal);
    case not_equal: return node(Primitive::not_equal);
    case where: return node(Primitive::where);
    case chain: return xtape::where(operands[1], operands[0] * operands[1], 0);
    case copy: break;
  }
  // clang-format on
  return node(Primitive::broadcast, {.sizes = {shape.begin(), shape.end()}});
}

Tensor view(const Tensor& x, const Shape& shape) {
  return add_node(Primitive::reshape, {x}, {.sizes = {shape.begin(), shape.end()}},
                  [&] { return Internals::view(x, shape); });
}

Tensor reduce(kernels::Reduce kind, const Tensor& x, AxisSet axes) {
  using enum kernels::Reduce;
  Axes listed;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes[axis]) listed.push_back(axis);
  }
  const auto node = [&](Primitive primitive) {
    if (listed.empty()) return x;
    return add_node(primitive, {x}, {.axes = listed}, [&] { return xtape::reduce(kind, x, axes); });
  };
  // clang-format off
  switch (kind) {
    case sum: return node(Primitive::sum);
    case product: return node(Primitive::prod);
    case maximum: return node(Primitive::amax);
    case minimum: return node(Primitive::amin);
    case sum_of_squares: break;
  }
  // clang-format on
  return trace::reduce(sum, x * x, axes);
}

Tensor formula(AnyFormula formula, const Tensor& x) { return formula_among(formulas::All(), formula, x); }

Tensor range(int64_t count, long double start, long double step, DType dtype) {
  const Tensor counted =
      add_node(Primitive::range, {}, {.sizes = {count}}, [&] { return arange(count, DType::int64); });
  return (counted.to(dtype == DType::int64 ? dtype : DType::float64) * step + start).to(dtype);
}

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const Tensor scale = weight.defined() ? weight : ones({x.shape().back()}, x.dtype());
  const Tensor shift = bias.defined() ? bias : zeros({x.shape().back()}, x.dtype());
  return add_node(Primitive::layer_norm, {x, scale, shift}, {.eps = eps},
                  [&] { return xtape::layer_norm(x, scale, shift, eps); });
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvolutionOptions& options) {
  const auto& [stride, padding, dilation, groups] = options;
  // The kernel is left out: it is the weight's, and so may follow the input's size.
  const SlidingWindow window{.kernel = 1, .stride = stride, .padding = padding, .dilation = dilation};
  const Tensor y = add_node(Primitive::conv2d, {x, weight}, {.window = window, .groups = groups},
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
  fill_in(weights.bias_ih, sizes[0]);
  fill_in(weights.bias_hh, sizes[0]);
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
  const Tensor output =
      add_node(is_lstm ? Primitive::lstm : Primitive::gru, inputs, {.reversed = options.reversed}, [&] {
        const RecurrentResult result = xtape::recurrence(cell, x, weights, options);
        last = result.last;
        return result.output;
      });
  if (!gives_last) return {output};
  const auto last_state = [&](Primitive part, const Tensor& at_first, const Tensor& at_last) {
    const Tensor state = add_node(part, {output}, {}, [&] { return at_last; });
    // ONNX Runtime gives zeros for a sequence with no positions.
    return options.lengths.defined() ? where(unsqueeze(options.lengths, 1), state, at_first) : state;
  };
  return {output,
          {last_state(Primitive::last_hidden, first.hidden, last.hidden),
           is_lstm ? last_state(Primitive::last_cell, first.cell, last.cell) : Tensor()}};
}

}  // namespace xtape::trace
