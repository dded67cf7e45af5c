#pragma once

#include <xtape/linalg.hpp>

// LAPACK on each matrix of a batch. The caller has checked shapes, dtypes and that the numbers are finite,
// and records the results. `name` is the operation that an error names.
namespace xtape::lapack {

/// a with its rows swapped as `pivots` says is l · u. Both are in `factors`, as LAPACK stores them.
struct Lu {
  Tensor factors, pivots;
};
/// Succeeds for a singular matrix too.
Lu lu(const Tensor& a);
/// The place in the batch of the first matrix that its dtype cannot tell from a singular one.
std::optional<int64_t> first_singular(const Tensor& a, const Lu& lu);

/// Which triangle of a square matrix counts, whether its diagonal counts as ones, and whether it is turned.
struct TriangleForm {
  bool upper, unit = false, transposed = false;
};

/// In these three, b has the whole shape of the batch. They solve a · x = b or, if `transposed`, aᵀ · x = b.
Tensor solve(const Lu& lu, bool transposed, const Tensor& b);
Tensor solve_triangular(const char* name, const Tensor& a, TriangleForm form, const Tensor& b);
LeastSquares lstsq(const char* name, const Tensor& a, const Tensor& b, double rcond);

/// `lower` has zeros above its diagonal.
Tensor cholesky(const Tensor& lower);
/// Without `vectors` only the values are defined.
Eigenpairs eigh(const char* name, const Tensor& a, bool upper, bool vectors);
enum class SingularVectors { none, reduced, full };
SvdFactors svd(const char* name, const Tensor& a, SingularVectors vectors);
/// For no more columns than rows. q has `width` columns: none, as many as a has, or enough to be square.
QrFactors qr(const Tensor& a, int64_t width);

inline Shape batch_of(const Tensor& a) { return {a.shape().begin(), a.shape().end() - 2}; }

/// Throws E_NUMERIC: "matrix 3 of [5, 2, 2] " and the problem.
[[noreturn]] void refuse(const char* name, const Tensor& a, int64_t place, std::string_view problem);

}  // namespace xtape::lapack
