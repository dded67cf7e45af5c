#pragma once

#include <functional>

#include <xtape/tensor.hpp>

// Whole derivatives of a function at a point. They need no tape. If one is recording, of any kind, the
// results go onto it, so they can be part of a loss or of a function that is differentiated in turn.
namespace xtape {

using TensorFunction = std::function<Tensor(const Tensor&)>;

/// Has the axes of f(x) and then those of x. Takes a backward pass for each element of f(x).
Tensor jacobian(const TensorFunction& f, const Tensor& x);
/// For an f(x) of one element. Has the axes of x twice.
Tensor hessian(const TensorFunction& f, const Tensor& x);

struct ValueAndProduct {
  Tensor value, product;
  operator Tensor() const { return product; }
};
/// f(x), and the Jacobian times v: how fast f changes as x moves along v. Takes two backward passes.
ValueAndProduct jvp(const TensorFunction& f, const Tensor& x, const Tensor& v);

}  // namespace xtape
