#pragma once

#include "costs.hpp"
#include "dispatch.hpp"
#include "internals.hpp"
#include "parallel.hpp"

// Formulas and dropout over runs of elements. Nothing here checks or records.
namespace xtape {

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
  parallel_runs(count, cost::formula.of<T>(1), [&](int64_t start, int64_t length) {
    for (int64_t first = start; first < start + length; first += cached) {
      const int64_t run = std::min(cached, start + length - first);
      T *const values = value + first, *const slopes = slope ? slope + first : nullptr;
      float_loops<T>().map[formula.position](formula.object, run, x + first, values, slopes);
      if (mask.threshold > 0) float_loops<T>().dropout(mask, first_draw + first, run, values, values, slopes);
    }
  });
}

}  // namespace xtape
