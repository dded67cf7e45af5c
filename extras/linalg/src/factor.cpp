#include "common.hpp"

// Factorisations. Each factor is recorded apart, so one that is not used costs nothing on the way back.
namespace xtape {
using namespace linalg;
namespace {

/// The symmetric matrix with this lower triangle.
Tensor mirrored(const Tensor& a) { return tril(a) + transpose(tril(a, -1)); }

/// A rule needs all of the factors, and a tape that records the rule must see how they depend on `a`. So then
/// `factorise` runs again, and otherwise the rule gets the `known` ones.
template <class Factorise, class Rule, class... Known>
void record_factor(const char* name, Tensor& factor, const Tensor& a, Factorise factorise, Rule rule,
                   const Known&... known) {
  record(name, factor, saved(a, constant(known)...), wrt(a, [=](auto& g, auto& a, auto&... kept) {
           return rule(g, recording(a) ? factorise(a) : decltype(factorise(a)){kept...});
         }));
}

/// x / divisor. Where the divisor is 0, that column's vector could point many ways. That is harmless if its
/// gradient `g` is 0, as x then is.
Tensor over(const char* name, const Tensor& x, const Tensor& divisor, const Tensor& g) {
  const Tensor zero = equal(divisor, 0);
  if (has_nonzero(zero) && has_nonzero(zero * amax(abs(g), -2, true))) {
    fail(ErrorCode::numeric, name,
         "the vectors {} have no gradient, because some are not unique: their values are repeated{}",
         g.shape(), std::string_view(name) == "svd" ? " or zero" : "");
  }
  return x / (divisor + zero);
}

/// How orthonormal vectors turn towards each other, given vectorsᵀ · g: its antisymmetric part over the gaps
/// between their values.
Tensor turning(const char* name, const Tensor& projected, const Tensor& values, const Tensor& g) {
  const Tensor gaps = unsqueeze(values, -2) - unsqueeze(values, -1) + eye(values.shape()[-1], values.dtype());
  return over(name, projected - transpose(projected), gaps, g);
}

Tensor first_columns(const Tensor& x, int64_t count) {
  return x.shape()[-1] == count ? x : slice(x, -1, 0, count);
}

/// The columns of `basis` after the first `count` only complete it, and move so as to stay orthogonal to
/// those. This hands their gradient on to the first ones.
Tensor without_completion(const Tensor& g, const Tensor& basis, int64_t count) {
  const int64_t all = basis.shape()[-1];
  if (all == count) return g;
  return first_columns(g, count) -
         matrix_times(slice(basis, -1, count, all),
                      transposed_times(slice(g, -1, count, all), first_columns(basis, count)));
}

/// The gradient of a = u · diag(s) · vᵀ, given that of u.
Tensor through_left_vectors(const Tensor& all_g, const Tensor& all_u, const Tensor& s, const Tensor& v) {
  const int64_t k = s.shape()[-1];
  const Tensor g = without_completion(all_g, all_u, k), u = first_columns(all_u, k), s_row = unsqueeze(s, -2);
  const Tensor projected = transposed_times(u, g);
  Tensor left = matrix_times(u, turning("svd", projected, s * s, g) * s_row);
  if (u.shape()[-2] > k) left += over("svd", g - matrix_times(u, projected), s_row, g);
  return times_transposed(left, first_columns(v, k));
}

bool is_upper(const char* name, std::string_view triangle) {
  require(triangle == "L" || triangle == "U", name, R"(the triangle is "L" or "U", got "{}")", triangle);
  return triangle == "U";
}

Eigenpairs eigenpairs(const char* name, const Tensor& a, bool upper, bool vectors) {
  require_square(name, a);
  if (!all_finite(a)) finite(name, upper ? triu(detach(a)) : tril(detach(a)));
  const Eigenpairs known = lapack::eigh(name, a, upper, vectors);
  Eigenpairs out = known;
  const auto add = [&](Tensor& factor, auto rule) {
    record_factor(
        name, factor, a, [=](auto& a) { return eigenpairs(name, a, upper, true); }, rule, known.values,
        known.vectors);
  };
  add(out.values,
      [](auto& g, const Eigenpairs& e) { return times_transposed(e.vectors * unsqueeze(g, -2), e.vectors); });
  if (!vectors) return out;
  add(out.vectors, [=](auto& g, const Eigenpairs& e) {
    const Tensor inner = 0.5 * turning(name, transposed_times(e.vectors, g), e.values, g);
    return times_transposed(matrix_times(e.vectors, inner), e.vectors);
  });
  return out;
}

SvdFactors singular_factors(const char* name, const Tensor& a, lapack::SingularVectors vectors) {
  require_matrices(name, a);
  const SvdFactors known = lapack::svd(name, finite(name, a), vectors);
  SvdFactors out = known;
  const auto add = [&](Tensor& factor, auto rule) {
    record_factor(
        name, factor, a, [=](auto& a) { return singular_factors(name, a, vectors); }, rule, known.u, known.s,
        known.vh);
  };
  add(out.s, [](auto& g, const SvdFactors& f) {
    const int64_t k = g.shape()[-1];
    return matrix_times(first_columns(f.u, k) * unsqueeze(g, -2), slice(f.vh, -2, 0, k));
  });
  add(out.u, [](auto& g, const SvdFactors& f) { return through_left_vectors(g, f.u, f.s, transpose(f.vh)); });
  add(out.vh, [](auto& g, const SvdFactors& f) {
    return transpose(through_left_vectors(transpose(g), transpose(f.vh), f.s, f.u));
  });
  return out;
}

/// For no more columns than rows. q has `width` columns.
QrFactors tall_qr(const Tensor& a, int64_t width) {
  const int64_t n = a.shape()[-1];
  const QrFactors known = lapack::qr(a, width);
  QrFactors out = known;
  // Either gradient is `left(g, q, r)` · r⁻ᵀ, in which r has no rows of padding.
  const auto add = [&](Tensor& factor, auto left) {
    const auto rule = [=](auto& g, const QrFactors& f) {
      const Tensor r = slice(f.r, -2, 0, n);
      return transpose(substitute("qr", r, {.upper = true}, transpose(left(g, f.q, r))));
    };
    record_factor(
        "qr", factor, a, [=](auto& a) { return tall_qr(a, width); }, rule, known.q, known.r);
  };
  add(out.q, [n](auto& all_g, auto& all_q, auto&) {
    const Tensor g = without_completion(all_g, all_q, n), q = first_columns(all_q, n);
    return g - matrix_times(q, mirrored(transposed_times(g, q)));
  });
  add(out.r, [n](auto& g, auto& q, auto& r) {
    return matrix_times(first_columns(q, n), mirrored(times_transposed(r, slice(g, -2, 0, n))));
  });
  return out;
}

}  // namespace

Tensor cholesky(const Tensor& a, bool upper) {
  require_square("cholesky", a);
  if (upper) return transpose(cholesky(transpose(a)));
  Tensor out = lapack::cholesky(finite("cholesky", tril(detach(a))));
  record("cholesky", out, saved(out), wrt(a, [](auto& g, auto& l) {
           // l⁻ᵀ · middle · l⁻¹, which is symmetric as a change to a must be.
           const Tensor middle = 0.5 * mirrored(transposed_times(l, g));
           const TriangleForm transposed{.upper = false, .transposed = true};
           return substitute("cholesky", l, transposed,
                             transpose(substitute("cholesky", l, transposed, middle)));
         }));
  return out;
}

Eigenpairs eigh(const Tensor& a, std::string_view triangle) {
  return eigenpairs("eigh", a, is_upper("eigh", triangle), true);
}

Tensor eigvalsh(const Tensor& a, std::string_view triangle) {
  return eigenpairs("eigvalsh", a, is_upper("eigvalsh", triangle), recording(a)).values;
}

SvdFactors svd(const Tensor& a, bool full_matrices) {
  using enum lapack::SingularVectors;
  return singular_factors("svd", a, full_matrices ? full : reduced);
}

Tensor svdvals(const Tensor& a) {
  using enum lapack::SingularVectors;
  return singular_factors("svdvals", a, recording(a) ? reduced : none).s;
}

QrFactors qr(const Tensor& a, std::string_view mode) {
  require_matrices("qr", a);
  require(mode == "reduced" || mode == "complete" || mode == "r", "qr",
          R"(the mode is "reduced", "complete" or "r", got "{}")", mode);
  finite("qr", a);
  const int64_t m = a.shape()[-2], n = a.shape()[-1];
  QrFactors out;
  if (m < n) {
    // The first m columns settle q.
    out = tall_qr(first_columns(a, m), m);
    out.r = concat({out.r, transposed_times(out.q, slice(a, -1, m, n))}, -1);
  } else {
    out = tall_qr(a, mode == "complete" ? m : mode == "r" && !recording(a) ? 0 : n);
  }
  if (mode == "r") out.q = empty({0}, a.dtype());
  return out;
}

}  // namespace xtape
