#pragma once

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

/// `slope` may be null.
template <class T>
void map(AnyFormula formula, int64_t count, const T* x, T* value, T* slope) {
  parallel_runs(count, 0.125 * sizeof(T), [&](int64_t first, int64_t run) {
    float_loops<T>().map[formula.position](formula.object, run, x + first, value + first,
                                           slope ? slope + first : nullptr);
  });
}

/// Multiplies by the mask's draws from `first_draw` on. `also` may be null.
template <class T>
void drop(const kernels::DropoutMask& mask, int64_t first_draw, int64_t count, const T* x, T* out, T* also) {
  parallel_runs(count, 0.35, [&](int64_t first, int64_t run) {
    float_loops<T>().dropout(mask, first_draw + first, run, x + first, out + first,
                             also ? also + first : nullptr);
  });
}

}  // namespace xtape
