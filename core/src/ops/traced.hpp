#pragma once

#include <xtape/images.hpp>
#include <xtape/recurrence.hpp>

#include "loops/map.hpp"

// What operations are to a trace, where that takes more than a line: a primitive, or a few of them.
namespace xtape::trace {

using Inputs = std::initializer_list<const Tensor*>;

[[gnu::cold]] Tensor zip(kernels::Zip operation, const Shape& shape, Inputs inputs);
[[gnu::cold]] Tensor view(const Tensor& x, const Shape& shape);
[[gnu::cold]] Tensor fold(kernels::Fold kind, const Tensor& x, AxisSet axes);
[[gnu::cold]] Tensor formula(AnyFormula formula, const Tensor& x);
[[gnu::cold]] Tensor range(int64_t count, long double start, long double step, DType dtype);
[[gnu::cold]] Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps);
[[gnu::cold]] Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                            const ConvolutionOptions& options);
[[gnu::cold]] Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                      const SlidingWindow& window, Size2d output_padding, int64_t groups);
[[gnu::cold]] RecurrentResult recurrence(RecurrentCell cell, const Tensor& x, RecurrentWeights weights,
                                         RecurrenceOptions options);

}  // namespace xtape::trace
