#include <cmath>
#include <numbers>

#include "common.hpp"
#include "each_matrix.hpp"

namespace xtape {
using namespace linalg;
namespace {

/// For each matrix, `result(fraction, exponent)`, where its determinant is fraction · 2^exponent.
template <class Result>
Tensor from_determinant(const lapack::Lu& lu, Result result) {
  Tensor out = full(batch_of(lu.factors), result(0.5, 1), lu.factors.dtype());
  const int64_t n = lapack::width(lu.factors);
  lapack::each_matrix(lu.factors, [&]<class T>(T, int64_t i) {
    double fraction = 1;
    int exponent = 0;
    for (int64_t k = 0; k < n; ++k) {
      int more = 0;
      fraction = std::frexp(fraction * lapack::matrix_at<T>(lu.factors, i)[k * (n + 1)], &more);
      exponent += more;
      if (pivots_at(lu, i)[k] != k + 1) fraction = -fraction;
    }
    raw<T>(out)[i] = static_cast<T>(result(fraction, exponent));
  });
  return out;
}

Tensor determinant(const Tensor& a, const lapack::Lu& lu);

/// The derivative of the determinant by each element.
Tensor cofactors_of_invertible(const Tensor& a, const lapack::Lu& lu) {
  return solve_factored("det", a, lu, true, per_matrix(determinant(a, lu)) * identities(a));
}

/// A singular matrix has cofactors too, but no inverse to get them from. If the constant `filler` supplies
/// the r directions that a lacks, those of a + t · filler are a polynomial of degree r in t, for this a and
/// any other. So interpolating them to t = 0 is exact, in every derivative as well.
Tensor cofactors_of_singular(const Tensor& a) {
  const auto [u, s, vh] = svd(detach(a));
  const Tensor greatest = amax(s, -1, true),
               lacking = 1 - greater(s, greatest * (epsilon_of(a.dtype()) * a.shape()[-1]));
  // As strong as the weakest direction that a has, the filler adds no rounding error to speak of.
  const Tensor strength = amin(where(lacking, where(greatest, greatest, 1), s), -1, true);
  const Tensor filler = matrix_times(u * unsqueeze(lacking * strength, -2), vh);

  // Chebyshev's points keep interpolation stable, and an even number of them leaves out t = 0.
  const int points = static_cast<int>(amax(sum(lacking, -1)).item()) / 2 * 2 + 2;
  const auto point = [&](int i) { return std::cos(std::numbers::pi * (i + 0.5) / points); };
  Tensor cofactors = zeros(a.shape(), a.dtype());
  for (int i = 0; i < points; ++i) {
    double weight = 1;
    for (int other = 0; other < points; ++other)
      weight *= other == i ? 1 : point(other) / (point(other) - point(i));
    const Tensor filled = a + point(i) * filler;
    cofactors += weight * cofactors_of_invertible(filled, lapack::lu(filled));
  }
  return cofactors;
}

Tensor determinant(const Tensor& a, const lapack::Lu& lu) {
  Tensor out =
      from_determinant(lu, [](double fraction, int exponent) { return std::ldexp(fraction, exponent); });
  record("det", out, saved(a), wrt(a, [lu](auto& g, auto& a) {
           return per_matrix(g) *
                  (lapack::first_singular(a, lu) ? cofactors_of_singular(a) : cofactors_of_invertible(a, lu));
         }));
  return out;
}

}  // namespace

Tensor det(const Tensor& a) {
  require_square("det", a);
  return determinant(a, lapack::lu(finite("det", a)));
}

SignAndLog slogdet(const Tensor& a) {
  require_square("slogdet", a);
  const lapack::Lu lu = lapack::lu(finite("slogdet", a));
  const auto sign = [](double fraction, int) { return (fraction > 0) - (fraction < 0); };
  const auto logarithm = [](double fraction, int exponent) {
    return std::log(2 * std::abs(fraction)) + (exponent - 1) * std::numbers::ln2;  // exactly 0 for 1 = ½ · 2¹
  };
  SignAndLog out{from_determinant(lu, sign), from_determinant(lu, logarithm)};
  record("slogdet", out.logabsdet, saved(a), wrt(a, [lu](auto& g, auto& a) {
           require_invertible("slogdet", a, lu);
           return solve_factored("slogdet", a, lu, true, per_matrix(g) * identities(a));
         }));
  return out;
}

}  // namespace xtape
