#pragma once

#include <xtape/detail/trace.hpp>
#include <xtape/images.hpp>
#include <xtape/recurrence.hpp>

#include "cpu/loops/loops.hpp"

// What operations are to a trace, where that takes more than a line: a primitive, or a few of them.
namespace xtape {
namespace trace {

using Inputs = std::initializer_list<const Tensor*>;

[[gnu::cold]] Tensor zip(kernels::Zip operation, const Shape& shape, Inputs inputs);
[[gnu::cold]] Tensor reduce(kernels::Reduce kind, const Tensor& x, AxisSet axes);
[[gnu::cold]] Tensor formula(AnyFormula formula, const Tensor& x);
[[gnu::cold]] Tensor range(int64_t count, long double start, long double step, DType dtype);
[[gnu::cold]] Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps);
[[gnu::cold]] Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                            const ConvolutionOptions& options);
[[gnu::cold]] Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                      const SlidingWindow& window, Size2d output_padding, int64_t groups);
[[gnu::cold]] RecurrentResult recurrence(RecurrentCell cell, const Tensor& x, RecurrentWeights weights,
                                         RecurrenceOptions options);

}  // namespace trace

// The loops know nothing of traces. An operation that is one loop and no more calls it through these.

inline Tensor zip_or_trace(kernels::Zip operation, const Shape& shape, trace::Inputs inputs) {
  return tracing() ? trace::zip(operation, shape, inputs) : zip(operation, shape, inputs);
}

inline Tensor reduce_or_trace(kernels::Reduce kind, const Tensor& x, AxisSet axes) {
  return tracing() ? trace::reduce(kind, x, axes) : reduce(kind, x, axes);
}

}  // namespace xtape
