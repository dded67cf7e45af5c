#pragma once

#include <limits>

#include <xtape/arrays.hpp>
#include <xtape/detail/internals.hpp>
#include <xtape/detail/operations.hpp>
#include <xtape/record.hpp>

#include "lapack.hpp"

// What the operations of linear algebra share.
namespace xtape::linalg {

using lapack::batch_of, lapack::TriangleForm;

inline void require_untraced(const char* name, const Tensor& a) {
  if (trace::follows(a)) trace::refuse(name, "ONNX has no linear algebra");
}

inline void require_matrices(const char* name, const Tensor& a) {
  require_untraced(name, a);
  require_float(name, a);
  require(a.rank() >= 2, name, "expected a matrix or a batch of them, got {}", a.shape());
}

inline void require_square(const char* name, const Tensor& a) {
  require_matrices(name, a);
  require(a.shape()[-2] == a.shape()[-1], name, "expected square matrices, got {}", a.shape());
}

inline const Tensor& finite(const char* name, const Tensor& a) {
  require_untraced(name, a);
  if (!all_finite(a)) fail(ErrorCode::numeric, name, "the input {} holds a NaN or an infinity", a.shape());
  return a;
}

/// A result that overflowed is refused, since its other elements cannot be trusted either.
inline Tensor in_range(const char* name, Tensor result) {
  if (all_finite(result)) return result;
  fail(ErrorCode::numeric, name, "the result {} is too large for {}", result.shape(), result.dtype());
}

/// a · b, aᵀ · b and a · bᵀ. Their operands are never rounded, since residuals would not survive it.
inline Tensor matrix_times(const Tensor& a, const Tensor& b) {
  return product("matmul", a, false, b, false, Precision::float32);
}
inline Tensor transposed_times(const Tensor& a, const Tensor& b) {
  return product("matmul", a, true, b, false, Precision::float32);
}
inline Tensor times_transposed(const Tensor& a, const Tensor& b) {
  return product("matmul", a, false, b, true, Precision::float32);
}

inline double epsilon_of(DType dtype) {
  return with_float(dtype, []<class T>(T) -> double { return std::numeric_limits<T>::epsilon(); });
}

/// One for each square matrix of `a`.
inline Tensor identities(const Tensor& a) { return broadcast_to(eye(a.shape()[-1], a.dtype()), a.shape()); }

/// One number for each matrix, shaped to multiply it.
inline Tensor per_matrix(const Tensor& x) { return reshape(x, joined(x.shape(), {1, 1})); }

/// Whether any element is not zero. A rule may ask this and still be differentiated.
inline bool has_nonzero(const Tensor& x) { return l2_norm(detach(x)) != 0; }

/// a⁻¹ · b or, if `transposed`, a⁻ᵀ · b, recorded but not checked. b has the whole shape of the batch.
Tensor solve_factored(const char* name, const Tensor& a, const lapack::Lu& lu, bool transposed,
                      const Tensor& b);

/// The same for a triangle of a.
Tensor substitute(const char* name, const Tensor& a, TriangleForm form, const Tensor& b);

void require_invertible(const char* name, const Tensor& a, const lapack::Lu& lu);

}  // namespace xtape::linalg
