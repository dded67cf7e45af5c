#pragma once

#include <xtape/ops.hpp>

#include "common.hpp"

namespace xtape {

/// Two operands as tensors of one dtype.
class Pair {
  Tensor made_a_, made_b_;

  /// A number or an expression takes the dtype of `like`, but fractions never become int64.
  static const Tensor& as_tensor(const char* name, const Operand& x, const Tensor* like, Tensor& made) {
    if (x.tensor()) {
      const bool converts = x.is_expression() && like && like->dtype() != DType::int64;
      return converts ? made = x.tensor()->to(like->dtype()) : *x.tensor();
    }
    if (!like) fail(ErrorCode::constraint, name, "expected a tensor, got two numbers");
    return made = scalar(name, x.number(), like->dtype());
  }

 public:
  Pair(const char* name, const Operand& x, const Operand& y, const Tensor* otherwise_like = nullptr)
      : a(as_tensor(name, x, y.tensor() || x.tensor() ? y.tensor() : otherwise_like, made_a_)),
        b(as_tensor(name, y, &a, made_b_)),
        name(name) {
    require_same_dtype(name, a, b);
  }

  Tensor zipped(kernels::Zip operation) const {
    if (b.rank() == 0 || a.shape() == b.shape()) return zip_or_trace(operation, a.shape(), {&a, &b});
    return zip_or_trace(operation, broadcast_shape(name, a.shape(), b.shape()), {&a, &b});
  }

  const Tensor &a, &b;
  const char* name;
};

}  // namespace xtape
