#include <xtape/extend.hpp>

#include "apply.hpp"

namespace xtape {
namespace {

/// A formula's temporaries, at this many elements each, stay in cache.
constexpr int64_t piece_elements = 8192;

Tensor apply_formula(const std::function<Tensor(const Tensor&)>& formula, const Tensor& x) {
  Tensor y = formula(x);
  require(y.shape() == x.shape() && y.dtype() == x.dtype(), "elementwise",
          "the formula turned {} {} into {} {}", x.dtype(), x.shape(), y.dtype(), y.shape());
  return y;
}

/// Whether the formula uses a tensor that needs a gradient, beside its argument.
bool has_parameters(const std::function<Tensor(const Tensor&)>& formula, DType dtype) {
  return Tape::current() && recording(formula(empty({0}, dtype)));
}

}  // namespace

Tensor elementwise(const Tensor& x, const std::function<Tensor(const Tensor&)>& formula) {
  require_float("elementwise", x);
  if (x.size() <= 2 * piece_elements || prefer_definition() || has_parameters(formula, x.dtype())) {
    return apply_formula(formula, x);
  }
  Tensor out = empty(x.shape(), x.dtype());
  const Tensor slopes = recording(x) ? empty(x.shape(), x.dtype()) : Tensor();
  share_each(divide_up(x.size(), piece_elements), cost::tensor_formula * x.size(), [&](int64_t index) {
    const auto piece = [&](const Tensor& whole) {
      return piece_of(whole, index * piece_elements, piece_elements);
    };
    if (!slopes.defined()) return piece(out).assign(apply_formula(formula, piece(x)));
    // Each result depends on its own element alone, so the gradient of their sum is their slopes.
    const NoGrad apart_from_callers_tape;
    Tape tape;
    const Tensor v = piece(x).requires_grad(true), y = apply_formula(formula, v);
    piece(out).assign(y);
    piece(slopes).assign(tape.tracks(y) ? tape.gradient(y, {v})[0] : zeros({}, x.dtype()));
  });
  record_slopes("elementwise", out, x, slopes);
  return out;
}

}  // namespace xtape
