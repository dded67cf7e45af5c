#pragma once

#include <xtape/nn.hpp>
#include <xtape/ops.hpp>
#include <xtape/record.hpp>
#include <xtape/runtime.hpp>

#include "internals.hpp"
#include "kernels/table.hpp"
#include "loops/costs.hpp"

// Differentiable operations that the public ones are built from.
namespace xtape {

/// g · slope, but zero wherever the slope is, even if g is infinite.
Tensor chain(const Tensor& g, const Tensor& slope);
/// Undoes a broadcast by summing.
Tensor sum_to(const Tensor& x, const Shape& shape);
/// scale · Σ x², in one pass.
Tensor sum_of_squares(const char* name, const Tensor& x, const Axes& axes, bool keepdims, double scale);
/// Matrices [..., m, k] times [..., k, n], either of which may be stored transposed.
Tensor product(const char* name, const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b,
               Precision precision = product_precision());

/// About how long a softmax along the last axis takes on one core.
inline double softmax_nanoseconds(const Tensor& x) {
  return with_float(x.dtype(), [&]<class T>(T) { return cost::softmax.of<T>(x.size(), rows_of(x)); });
}

/// The key of a new stream of random bits, from this thread's generator.
kernels::RandomKey draw_key();
/// Draws a key, unless p is 0.
kernels::DropoutMask draw_mask(const char* operation, double p);
Tensor apply_mask(const Tensor& x, const kernels::DropoutMask& mask);

/// Calls `function(formula)` with the activation's formula.
template <class Function, class... Formulas>
auto with_activation(Activation activation, Function function, formulas::List<Formulas...>) {
  using Result = decltype(function(formulas::Relu()));
  constexpr Result (*calls[])(Function&) = {[](Function& f) { return f(Formulas()); }...};
  const auto position = static_cast<size_t>(activation);
  require(position < std::size(calls), "activation", "there is no activation number {}", position);
  return calls[position](function);
}

template <class Function>
auto with_activation(Activation activation, Function function) {
  return with_activation(activation, function, formulas::Activations());
}

}  // namespace xtape
