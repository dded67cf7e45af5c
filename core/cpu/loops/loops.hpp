// The loops that operations call. Each cuts its work up among the threads, and hands the parts to a kernel.
// Nothing here checks, records or traces.
#pragma once

#include <xtape/detail/internals.hpp>
#include <xtape/detail/sharing.hpp>
#include <xtape/runtime.hpp>
#include <xtape/tensor.hpp>

#include "costs.hpp"
#include "cpu/kernels/table.hpp"

namespace xtape {

/// The kernels of the instruction set in use.
const kernels::Table& kernel_table();

template <class T>
const kernels::Loops<T>& loops() {
  return kernel_table();
}

template <class T>
const kernels::FloatLoops<T>& float_loops() {
  return kernel_table();
}

/// How the instruction set in use multiplies bfloat16.
kernels::Operands bfloat16_operands();

/// What a product of T multiplies at this precision.
template <class T>
kernels::Operands operands_for(Precision precision = product_precision()) {
  return std::is_same_v<T, float> && precision == Precision::bfloat16 ? bfloat16_operands()
                                                                      : kernels::Operands::exact;
}

// The one loop behind all broadcasting, permuting and slicing.

/// A way to walk a tensor's elements: a first element, and a step in elements for each axis.
struct Strided {
  /// Walks `x` as if it had been broadcast to `shape`.
  Strided(const Tensor& x, const Shape& shape);
  explicit Strided(const Tensor& x) : Strided(x, x.shape()) {}
  /// The same walk, starting further along one axis.
  Strided from(int axis, int64_t start) const;

  void* data;
  int64_t offset = 0;
  Shape strides;
};

/// out = operation(inputs...) over `shape`. `out` may be one of the inputs.
void zip(kernels::Zip operation, DType dtype, const Shape& shape, const Strided& out,
         std::span<const Strided> inputs);

/// The same on whole tensors, broadcast to the shape of the result.
void zip_into(const Tensor& out, kernels::Zip operation, std::initializer_list<const Tensor*> inputs);
Tensor zip(kernels::Zip operation, const Shape& shape, std::initializer_list<const Tensor*> inputs);

// The one loop behind all reductions.

/// out [outer, inner] from x [outer, count, inner]. With a count of 0 the result is 0.
template <class T>
void reduce(kernels::Reduce kind, int64_t outer, int64_t count, int64_t inner, const T* x, T* out);

/// Reduces the given axes to extent 1.
Tensor reduce(kernels::Reduce kind, const Tensor& x, AxisSet axes);

// The one loop behind all products.

/// Runs a matrix product, on as many threads as it is worth.
template <class T>
void multiply(const kernels::Product<T>& product, Precision precision = product_precision());

/// `x` itself or, if products round their operands, a rounded copy: for kernels that read theirs in place.
Tensor as_operand(const Tensor& x);

/// This thread's own `kernels::product_scratch_bytes`.
void* product_scratch();

// Formulas and dropout over runs of elements.

/// A formula's position in `formulas::All`.
template <class Formula, class... All>
constexpr int position_in(formulas::List<All...>) {
  constexpr bool matches[] = {std::is_same_v<Formula, All>...};
  return static_cast<int>(std::find(std::begin(matches), std::end(matches), true) - matches);
}

/// A formula with its type erased, as the kernels take it.
struct AnyFormula {
  template <class Formula>
  explicit AnyFormula(const Formula& formula)
      : position(position_in<Formula>(formulas::All())), object(&formula) {}
  int position;
  const void* object;
};

/// Arithmetic on one block, on this thread. `out` may be one of the inputs.
template <class T>
void zip_block(kernels::Zip operation, int64_t rows, int64_t columns, kernels::Matrix<T> out,
               kernels::Matrix<const T> a, kernels::Matrix<const T> b) {
  const kernels::Matrix<const T> inputs[] = {a, b};
  loops<T>().zip(operation, rows, columns, out, inputs);
}

/// The same on one row.
template <class T>
void zip_run(kernels::Zip operation, int64_t count, T* out, kernels::Matrix<const T> a,
             kernels::Matrix<const T> b) {
  zip_block<T>(operation, 1, count, {out}, a, b);
}

/// `slope` may be null. Both results are multiplied by the mask's draws from `first_draw` on.
template <class T>
void map(AnyFormula formula, int64_t count, const T* x, T* value, T* slope,
         const kernels::DropoutMask& mask = {}, int64_t first_draw = 0) {
  constexpr int64_t cached = 2048;  // elements that are still in L1 when the mask comes to them
  share_runs(count, cost::formula.of<T>(1), [&](int64_t start, int64_t length) {
    for (int64_t first = start; first < start + length; first += cached) {
      const int64_t run = std::min(cached, start + length - first);
      T *const values = value + first, *const slopes = slope ? slope + first : nullptr;
      float_loops<T>().map[formula.position](formula.object, run, x + first, values, slopes);
      if (mask.threshold > 0) float_loops<T>().dropout(mask, first_draw + first, run, values, values, slopes);
    }
  });
}

}  // namespace xtape
