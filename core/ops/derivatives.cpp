#include <xtape/derivatives.hpp>

#include "common.hpp"

namespace xtape {

/// Takes gradients on the tape that is recording, which is a higher-order one meanwhile because the caller
/// may differentiate them. If none is, it takes them on a plain tape of its own.
class detail::Differentiator {
 public:
  Differentiator()
      : tape_(Tape::current() ? *Tape::current() : own_.emplace()),
        was_higher_order_(std::exchange(tape_.options_.higher_order, !own_)) {}
  ~Differentiator() { tape_.options_.higher_order = was_higher_order_; }

  /// x as a new value on the tape, so that no other use of x counts towards its gradient.
  Tensor variable(const Tensor& x) const {
    return reshape(tape_.tracks(x) ? x : detach(x).requires_grad(true), x.shape());
  }
  Tensor gradient(const Tensor& y, const Tensor& variable) const {
    return tape_.tracks(y) ? result(tape_.gradient(y, {variable})[0])
                           : zeros(variable.shape(), variable.dtype());
  }
  Tensor result(const Tensor& y) const { return own_ ? detach(y) : y; }

 private:
  std::optional<Tape> own_;
  Tape& tape_;
  bool was_higher_order_;
};

namespace {

struct PointAndValue {
  Tensor x, y;
};

PointAndValue evaluate_at(const char* name, const detail::Differentiator& tape, const TensorFunction& f,
                          const Tensor& x) {
  require_float(name, x);
  const Tensor variable = tape.variable(x), y = f(variable);
  require(y.defined() && y.dtype() != DType::int64, name, "the function must return float32 or float64");
  return {variable, y};
}

Tensor jacobian_for(const char* name, const TensorFunction& f, const Tensor& at) {
  const detail::Differentiator tape;
  const auto [x, y] = evaluate_at(name, tape, f, at);
  require(y.rank() + x.rank() <= Shape::max_rank, name, "{} by {} would have more than {} axes", y.shape(),
          x.shape(), Shape::max_rank);
  const Shape shape = joined(y.shape(), x.shape());
  if (y.size() == 0) return zeros(shape, x.dtype());

  const Tensor elements = flatten(y);
  std::vector<Tensor> rows(y.size());
  for (int64_t i = 0; i < y.size(); ++i) rows[i] = flatten(tape.gradient(slice(elements, 0, i, i + 1), x));
  return tape.result(reshape(concat(rows), shape));
}

}  // namespace

Tensor jacobian(const TensorFunction& f, const Tensor& x) { return jacobian_for("jacobian", f, x); }

Tensor hessian(const TensorFunction& f, const Tensor& x) {
  const auto slope = [&](const Tensor& at) {
    const detail::Differentiator tape;
    const auto [variable, y] = evaluate_at("hessian", tape, f, at);
    require(y.size() == 1, "hessian", "the function must return one element, got {}", y.shape());
    return tape.gradient(y, variable);
  };
  return jacobian_for("hessian", slope, x);
}

ValueAndProduct jvp(const TensorFunction& f, const Tensor& x, const Tensor& v) {
  require_same_dtype("jvp", x, v);
  require(v.shape() == x.shape(), "jvp", "the direction is {}, but the point is {}", v.shape(), x.shape());
  // A backward pass from u gives Jᵀ · u, which is linear in u. So the gradient of vᵀ · Jᵀ · u by u is J · v.
  const detail::Differentiator outer;
  Tensor value, u, pulled_back;
  {
    const detail::Differentiator inner;
    const auto [variable, y] = evaluate_at("jvp", inner, f, x);
    value = y;
    u = outer.variable(ones(y.shape(), y.dtype()));
    pulled_back = inner.gradient(y * u, variable);
  }
  return {outer.result(value), outer.gradient(pulled_back * v, u)};
}

}  // namespace xtape
