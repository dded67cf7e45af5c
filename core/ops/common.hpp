// What every operation is written with.
#pragma once

#include <xtape/detail/internals.hpp>
#include <xtape/detail/operations.hpp>
#include <xtape/nn.hpp>
#include <xtape/ops.hpp>
#include <xtape/record.hpp>
#include <xtape/runtime.hpp>
#include <xtape/update.hpp>

#include "cpu/loops/loops.hpp"
#include "ops/trace/traced.hpp"

namespace xtape {

using trace::Primitive;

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

/// Muon's iteration on a matrix whose norm is at most 1. It brings every singular value near 1, and keeps the
/// singular vectors. Nothing here checks or records.
Tensor orthogonalized(const Tensor& x, const MuonStep& step);

}  // namespace xtape
