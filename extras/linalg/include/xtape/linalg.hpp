#pragma once

#include <optional>
#include <string_view>

#include <xtape/tensor.hpp>

// Linear algebra on the last two axes, with torch.linalg's conventions. Any axes before those are a batch,
// and broadcast. A matrix that is not finite, or that lacks the inverse or factor asked for, is E_NUMERIC.
namespace xtape {

/// The x with a · x = b or, if not `left`, x · a = b. `b` holds vectors if it has one axis, or the shape of
/// `a` without its last axis.
Tensor solve(const Tensor& a, const Tensor& b, bool left = true);
/// The same, reading one triangle of `a`, and with `unitriangular` not its diagonal.
Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left = true,
                        bool unitriangular = false);
Tensor inv(const Tensor& a);

Tensor det(const Tensor& a);
struct SignAndLog {
  Tensor sign, logabsdet;
};
SignAndLog slogdet(const Tensor& a);

/// The lower l with a = l · lᵀ, or else its transpose. Reads only that triangle of `a`.
Tensor cholesky(const Tensor& a, bool upper = false);
/// `solve(a, b)`, given `cholesky(a, upper)`.
Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper = false);

/// a = vectors · diag(values) · vectorsᵀ, with the values rising.
struct Eigenpairs {
  Tensor values, vectors;
};
/// For a symmetric matrix, of which the triangle "L" or "U" is read.
Eigenpairs eigh(const Tensor& a, std::string_view triangle = "L");
Tensor eigvalsh(const Tensor& a, std::string_view triangle = "L");

/// a = u · diag(s) · vh, with s falling.
struct SvdFactors {
  Tensor u, s, vh;
};
/// With `full_matrices`, u and vh are completed to squares.
SvdFactors svd(const Tensor& a, bool full_matrices = true);
Tensor svdvals(const Tensor& a);

/// a = q · r, with orthonormal columns in q, and r upper triangular.
struct QrFactors {
  Tensor q, r;
};
/// The mode "complete" makes q square, and "r" leaves it empty.
QrFactors qr(const Tensor& a, std::string_view mode = "reduced");

struct LeastSquares {
  Tensor solution, rank;
  operator Tensor() const { return solution; }
};
/// The shortest x among those that bring a · x nearest to b. Directions in which `a` is weaker than `rcond`
/// times its strongest count as absent; by default that is the dtype's epsilon times the longer side.
LeastSquares lstsq(const Tensor& a, const Tensor& b, std::optional<double> rcond = {});
/// The pseudoinverse: `lstsq`'s solution for the identity.
Tensor pinv(const Tensor& a, std::optional<double> rcond = {});

}  // namespace xtape
