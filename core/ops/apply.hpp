#pragma once

#include "common.hpp"

namespace xtape {

/// A formula's values and, if `slope` is not null, its slopes, in one pass.
Tensor evaluate(const char* name, AnyFormula formula, const Tensor& x, Tensor* slope);

/// Records that each element of `out` depends on that of `x` alone. The gradient may overwrite the slopes.
void record_slopes(const char* name, Tensor& out, const Tensor& x, const Tensor& slopes);

/// Whether an operation on `x` would be recorded now, on a tape that may differentiate its gradient.
inline bool recording_higher_order(const Tensor& x) {
  const Tape* const tape = Tape::current();
  return tape && tape->options().higher_order && tape->tracks(x);
}

/// Applies one of formulas.hpp to every element. The slope comes from the same text either way: from the
/// kernel, or through operations on tensors where it may be differentiated again.
template <class Formula>
Tensor apply(const Formula& formula, const Tensor& x, const char* name = Formula::name) {
  const bool recorded = recording(x), higher_order = recording_higher_order(x);
  Tensor slope;
  Tensor out = evaluate(name, AnyFormula(formula), x, recorded && !higher_order ? &slope : nullptr);
  if (higher_order) {
    // Every walk along the tape uses the slope that the first one made, and so does its derivative.
    record(name, out, saved(x, out),
           wrt(x, [formula, made = std::make_shared<Tensor>()](auto& g, auto& x, auto& out) {
             if (!made->defined()) *made = formula.slope(x, out);
             return chain(g, *made);
           }));
  } else {
    record_slopes(name, out, x, slope);
  }
  return out;
}

}  // namespace xtape
