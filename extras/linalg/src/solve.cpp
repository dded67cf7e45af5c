#include "common.hpp"

// Systems of equations, and inverses.
namespace xtape {
namespace linalg {
namespace {

/// Records x = a⁻¹ · b or a⁻ᵀ · b. `solve_back` solves with the other of the two, and `part_read` keeps the
/// elements of a gradient that belong to those of a that were read.
template <class SolveBack, class PartRead>
void record_solution(const char* name, Tensor& x, const Tensor& a, bool transposed, const Tensor& b,
                     const SolveBack& solve_back, const PartRead& part_read) {
  record_jointly(name, x, saved(a, x), inputs(a, b), [=](auto& g, Gradients& gradients, auto& a, auto& x) {
    const Tensor for_b = solve_back(a, g);
    if (gradients.needs(0))
      gradients.give(0, part_read(transposed ? times_transposed(-x, for_b) : times_transposed(for_b, -x)));
    gradients.give(1, for_b);
  });
}

/// Whether the right-hand side holds vectors rather than matrices.
bool holds_vectors(const Tensor& a, const Tensor& b) {
  return b.rank() == 1 || b.shape() == all_but_last(a.shape());
}

/// Checks `b` against `a`, and calls `solver` with it as columns that have the whole shape of the batch.
template <class Solver>
Tensor solve_columns(const char* name, const Tensor& a, const Tensor& b, bool vectors, bool left,
                     Solver solver) {
  require_same_dtype(name, a, b);
  const int axis = vectors || !left ? -1 : -2;
  require(b.rank() > 0 && b.shape()[axis] == a.shape()[-2], name,
          "the matrix {} needs a right-hand side with {} on axis {}, got {}", a.shape(), a.shape()[-2], axis,
          b.shape());
  const Tensor columns = vectors ? unsqueeze(finite(name, b), -1)
                         : left  ? finite(name, b)
                                 : transpose(finite(name, b));
  for (int batch_axis = -3; batch_axis >= -std::min(a.rank(), columns.rank()); --batch_axis) {
    const int64_t of_a = a.shape()[batch_axis], of_b = columns.shape()[batch_axis];
    require(of_a == of_b || of_a == 1 || of_b == 1, name, "the batches of {} and {} do not broadcast",
            a.shape(), b.shape());
  }
  const Shape whole = joined(broadcast_shape(name, batch_of(a), batch_of(columns)),
                             {columns.shape()[-2], columns.shape()[-1]});
  const Tensor x = in_range(name, solver(whole == columns.shape() ? columns : broadcast_to(columns, whole)));
  return vectors ? squeeze(x, -1) : left ? x : transpose(x);
}

Tensor triangle_of(const Tensor& a, TriangleForm form) {
  return form.upper ? triu(a, form.unit ? 1 : 0) : tril(a, form.unit ? -1 : 0);
}

void require_triangle(const char* name, const Tensor& a, TriangleForm form) {
  require_square(name, a);
  if (!all_finite(a)) finite(name, triangle_of(detach(a), form));
}

double cutoff(const char* name, const Tensor& a, std::optional<double> rcond) {
  require(rcond.value_or(0) >= 0, name, "rcond must not be negative, got {}", rcond.value_or(0));
  return rcond.value_or(epsilon_of(a.dtype()) * std::max(a.shape()[-2], a.shape()[-1]));
}

Tensor pseudoinverse(const char* name, const Tensor& a, double rcond);

bool has_rank_below(const Tensor& ranks, int64_t full) { return any(ranks < full).item() != 0; }

/// The gradient is that of pinv(a) · b at a constant rank.
LeastSquares least_squares(const char* name, const Tensor& a, const Tensor& b, double rcond) {
  LeastSquares out = lapack::lstsq(name, a, b, rcond);
  const auto rule = [=](auto& g, Gradients& gradients, auto& a, auto& b, auto& x, auto& rank) {
    const Tensor inverse = pseudoinverse(name, a, rcond), for_b = transposed_times(inverse, g);
    gradients.give(1, for_b);
    if (!gradients.needs(0)) return;
    Tensor for_a = times_transposed(for_b, -x);
    // At full rank the next two terms are zero, and computing them would only magnify rounding errors.
    if (has_rank_below(rank, a.shape()[-2]))
      for_a += times_transposed(b - matrix_times(a, x), matrix_times(inverse, for_b));
    if (has_rank_below(rank, a.shape()[-1]))
      for_a += times_transposed(transposed_times(inverse, x), g - transposed_times(a, for_b));
    gradients.give(0, for_a);
  };
  record_jointly(name, out.solution, saved(a, b, out.solution, out.rank), inputs(a, b), rule);
  return out;
}

Tensor pseudoinverse(const char* name, const Tensor& a, double rcond) {
  const int64_t m = a.shape()[-2];
  if (m > a.shape()[-1]) return transpose(pseudoinverse(name, transpose(a), rcond));  // a smaller identity
  return least_squares(name, a, broadcast_to(eye(m, a.dtype()), joined(batch_of(a), {m, m})), rcond).solution;
}

}  // namespace

void require_invertible(const char* name, const Tensor& a, const lapack::Lu& lu) {
  if (const auto place = lapack::first_singular(a, lu))
    lapack::refuse(name, a, *place,
                   "is singular, or too nearly so for its dtype; lstsq and pinv take such matrices");
}

Tensor solve_factored(const char* name, const Tensor& a, const lapack::Lu& lu, bool transposed,
                      const Tensor& b) {
  Tensor x = lapack::solve(lu, transposed, b);
  record_solution(
      name, x, a, transposed, b,
      [=](auto& a, auto& g) { return solve_factored(name, a, lu, !transposed, g); }, std::identity());
  return x;
}

Tensor substitute(const char* name, const Tensor& a, TriangleForm form, const Tensor& b) {
  Tensor x = lapack::solve_triangular(name, a, form, b);
  record_solution(
      name, x, a, form.transposed, b,
      [=](auto& a, auto& g) {
        return substitute(name, a, {form.upper, form.unit, !form.transposed}, g);
      },
      [=](const Tensor& gradient) { return triangle_of(gradient, form); });
  return x;
}

}  // namespace linalg

using namespace linalg;

Tensor solve(const Tensor& a, const Tensor& b, bool left) {
  require_square("solve", a);
  return solve_columns("solve", a, b, holds_vectors(a, b), left, [&](const Tensor& columns) {
    const lapack::Lu lu = lapack::lu(finite("solve", a));
    require_invertible("solve", a, lu);
    return solve_factored("solve", a, lu, !left, columns);
  });
}

Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left, bool unitriangular) {
  const TriangleForm form{upper, unitriangular, !left};
  require_triangle("solve_triangular", a, form);
  return solve_columns("solve_triangular", a, b, b.rank() == 1, left, [&](const Tensor& columns) {
    return substitute("solve_triangular", a, form, columns);
  });
}

Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  const char* name = "cholesky_solve";
  require_triangle(name, factor, {upper});
  return solve_columns(name, factor, b, b.rank() == 1, true, [&](const Tensor& columns) {
    const Tensor halfway = substitute(name, factor, {.upper = upper, .transposed = upper}, columns);
    return substitute(name, factor, {.upper = upper, .transposed = !upper}, halfway);
  });
}

Tensor inv(const Tensor& a) {
  require_square("inv", a);
  const lapack::Lu lu = lapack::lu(finite("inv", a));
  require_invertible("inv", a, lu);
  Tensor out = in_range("inv", lapack::solve(lu, false, identities(a)));
  record("inv", out, saved(out),
         wrt(a, [](auto& g, auto& out) { return -transposed_times(out, times_transposed(g, out)); }));
  return out;
}

LeastSquares lstsq(const Tensor& a, const Tensor& b, std::optional<double> rcond) {
  require_matrices("lstsq", a);
  LeastSquares out;
  out.solution = solve_columns("lstsq", a, b, holds_vectors(a, b), true, [&](const Tensor& columns) {
    out = least_squares("lstsq", finite("lstsq", a), columns, cutoff("lstsq", a, rcond));
    return out.solution;
  });
  return out;
}

Tensor pinv(const Tensor& a, std::optional<double> rcond) {
  require_matrices("pinv", a);
  return in_range("pinv", pseudoinverse("pinv", finite("pinv", a), cutoff("pinv", a, rcond)));
}

}  // namespace xtape
