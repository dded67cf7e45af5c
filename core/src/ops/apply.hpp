#pragma once

#include "loops/map.hpp"
#include "primitives.hpp"

namespace xtape {

/// A formula's values and, if `slope` is not null, its slopes, in one pass.
Tensor evaluate(const char* name, AnyFormula formula, const Tensor& x, Tensor* slope);

/// Applies one of formulas.hpp to every element. The slope comes from the same text either way: from the
/// kernel, or through operations on tensors where it may be differentiated again.
template <class Formula>
Tensor apply(const Formula& formula, const Tensor& x) {
  const bool recorded = recording(x), higher_order = recorded && Tape::current()->options().higher_order;
  Tensor slope;
  Tensor out = evaluate(Formula::name, AnyFormula(formula), x, recorded && !higher_order ? &slope : nullptr);
  if (higher_order) {
    record(Formula::name, out, saved(x, out),
           wrt(x, [formula](auto& g, auto& x, auto& out) { return chain(g, formula.slope(x, out)); }));
  } else {
    record(Formula::name, out, saved(slope), wrt(x, chain));
  }
  return out;
}

}  // namespace xtape
