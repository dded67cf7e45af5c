#include "lapack.hpp"

#include <cassert>
#include <cmath>
#include <complex>
#include <limits>

// xtensor-blas's bindings to BLAS and LAPACK, without its array functions, which neither take batches nor use
// the pool.
// clang-format off
#include <xtensor-blas/xblas_config.hpp>
#include <xflens/cxxblas/cxxblas.cxx>
#include <xflens/cxxlapack/cxxlapack.cxx>
// clang-format on

#include <xtape/arrays.hpp>

#include "each_matrix.hpp"
#include "small.hpp"

namespace xtape::lapack {
namespace {

/// LAPACK counts its workspace, of up to five times a matrix, in 32 bits.
void require_countable(const char* name, const Tensor& a) {
  constexpr int64_t most_elements = 1 << 28, longest_side = 1 << 25;
  const int64_t m = a.shape()[-2], n = a.shape()[-1];
  require(std::max(m, n) <= longest_side && m * n <= most_elements, name,
          "a matrix may have up to {} elements and a side of {}, got {}", most_elements, longest_side,
          a.shape());
}

/// Calls `routine(workspace, size)` twice: with a size of -1, which asks how much it needs, and with that
/// much.
template <class T, class Routine>
auto with_workspace(Routine routine) {
  T needed = 0;
  routine(&needed, -1);
  const int size = static_cast<int>(std::nextafter(needed, 2 * needed));  // a float may have rounded it down
  return routine(raw<T>(empty({size}, dtype_of<T>)), size);
}

/// Beside a smaller pivot, the numbers that count are denormal, and keep less than half of their digits.
template <class T>
T least_pivot() {
  return std::numeric_limits<T>::min() / std::sqrt(std::numeric_limits<T>::epsilon());
}

/// Whether the reciprocal of the condition number is below the rounding error, whatever units the rows and
/// columns are in.
template <class T>
bool is_hopeless(int n, const T* a) {
  pool::Vector<T> scaled(a, a + int64_t{n} * n), factors(scaled.size()), rows(n), columns(n), work(4 * n);
  pool::Vector<int> pivots(n), integers(n);
  T reciprocal = 0, unused = 0;
  return cxxlapack::gesvx<int>('E', 'N', n, 0, scaled.data(), n, factors.data(), n, pivots.data(), 'N',
                               rows.data(), columns.data(), &unused, n, &unused, n, reciprocal, &unused,
                               &unused, work.data(), integers.data()) != 0;
}

/// b = a⁻¹ · b for a triangle of a. Both are stored by rows.
template <class T>
void substitute(int n, const T* a, TriangleForm form, int columns, T* b) {
  constexpr int most_small_work = 2048;  // n² · columns, beyond which the library's vectors repay its lock
  if (int64_t{n} * n * columns <= most_small_work) return small_substitution(n, a, form, columns, b);
  using namespace cxxblas;
  const auto triangle = form.upper ? Upper : Lower;
  const auto turned = form.transposed ? Trans : NoTrans;
  const auto diagonal = form.unit ? Unit : NonUnit;
  if (columns == 1) return trsv<int>(RowMajor, triangle, turned, diagonal, n, a, n, b, 1);
  trsm<int>(RowMajor, Left, triangle, turned, diagonal, n, columns, T(1), a, n, b, columns);
}

/// Least squares by QR without pivoting, which is twice as fast, if `a` is clearly of full column rank. The
/// solution then replaces the first rows of `b`.
template <class T>
bool solve_if_full_rank(int m, int n, const T* a, int columns, T* b, double rcond) {
  constexpr double margin = 10;  // the condition number is an estimate, and in another norm
  if (m < n) return false;
  pool::Vector<T> both(a, a + int64_t{m} * n), scales(n), work(3 * n);
  pool::Vector<int> integers(n);
  with_workspace<T>(
      [&](T* space, int size) { cxxlapack::geqrf<int>(m, n, both.data(), m, scales.data(), space, size); });
  T reciprocal = 0;
  cxxlapack::trcon<int>('1', 'U', 'N', n, both.data(), m, reciprocal, work.data(), integers.data());
  const double threshold = margin * std::max<double>(rcond, std::numeric_limits<T>::epsilon());
  if (!(reciprocal > threshold && reciprocal * std::abs(both[0]) > least_pivot<T>())) return false;
  with_workspace<T>([&](T* space, int size) {
    cxxlapack::ormqr<int>('L', 'T', m, columns, n, both.data(), m, scales.data(), b, m, space, size);
  });
  cxxblas::trsm<int>(cxxblas::ColMajor, cxxblas::Left, cxxblas::Upper, cxxblas::NoTrans, cxxblas::NonUnit, n,
                     columns, T(1), both.data(), m, b, m);
  return true;
}

}  // namespace

void refuse(const char* name, const Tensor& a, int64_t place, std::string_view problem) {
  if (a.rank() == 2) fail(ErrorCode::numeric, name, "the {} matrix {} {}", a.dtype(), a.shape(), problem);
  fail(ErrorCode::numeric, name, "matrix {} of the {} batch {} {}", place, a.dtype(), a.shape(), problem);
}

Lu lu(const Tensor& a) {
  const int n = width(a);
  Lu out{flipped(a), empty(joined(batch_of(a), {n}), DType::int64)};
  each_matrix(a, [&]<class T>(T, int64_t i) {
    if (n <= small_side) return small_lu(n, matrix_at<T>(out.factors, i), pivots_at(out, i));
    cxxlapack::getrf<int>(n, n, matrix_at<T>(out.factors, i), n, pivots_at(out, i));
  });
  return out;
}

std::optional<int64_t> first_singular(const Tensor& a, const Lu& lu) {
  const StandardFloatMode standard;
  const int64_t n = width(a), count = n == 0 ? 0 : batch_of(a).elements();
  return with_float(a.dtype(), [&]<class T>(T) -> std::optional<int64_t> {
    for (int64_t i = 0; i < count; ++i) {
      // Rounding leaves a singular matrix a tiny pivot more often than a zero. Only then is it worth a closer
      // look.
      const T* factors = matrix_at<T>(lu.factors, i);
      T least = HUGE_VAL, greatest = 0;
      for (int64_t k = 0; k < n; ++k) {
        least = std::min(least, std::abs(factors[k * (n + 1)]));
        greatest = std::max({greatest, std::abs(factors[k * (n + 1)]), std::abs(factors[(n - 1) * n + k])});
      }
      const bool suspect = least <= std::sqrt(std::numeric_limits<T>::epsilon()) * greatest;
      if (least < least_pivot<T>() || (suspect && is_hopeless<T>(n, matrix_at<T>(a, i)))) return i;
    }
    return std::nullopt;
  });
}

// As getrs, but on the rows of b, which then need not be turned. Read by rows, the factors are lᵀ and uᵀ.
Tensor solve(const Lu& lu, bool transposed, const Tensor& b) {
  const int n = height(b), columns = width(b);
  const TriangleForm l{.upper = true, .unit = true, .transposed = !transposed};
  const TriangleForm u{.upper = false, .transposed = !transposed};
  const Tensor places = places_for(lu.factors, b);
  Tensor x = detach(b).clone();
  each_matrix(b, [&]<class T>(T, int64_t i) {
    const int64_t place = raw<int64_t>(places)[i];
    T* const rows = matrix_at<T>(x, i);
    const auto swap_row = [&](int64_t k) {
      const int64_t other = pivots_at(lu, place)[k] - 1;
      if (other != k) std::swap_ranges(rows + k * columns, rows + (k + 1) * columns, rows + other * columns);
    };
    for (int k = 0; !transposed && k < n; ++k) swap_row(k);
    substitute(n, matrix_at<T>(lu.factors, place), transposed ? u : l, columns, rows);
    substitute(n, matrix_at<T>(lu.factors, place), transposed ? l : u, columns, rows);
    for (int k = n - 1; transposed && k >= 0; --k) swap_row(k);
  });
  return x;
}

Tensor solve_triangular(const char* name, const Tensor& a, TriangleForm form, const Tensor& b) {
  const int n = height(b);
  const Tensor places = places_for(a, b);
  Tensor x = detach(b).clone();
  each_matrix(b, [&]<class T>(T, int64_t i) {
    const int64_t place = raw<int64_t>(places)[i];
    const T* const triangle = matrix_at<T>(a, place);
    for (int64_t k = 0; !form.unit && k < n; ++k) {
      if (triangle[k * (n + 1)] == 0) refuse(name, a, place, "is singular: it has a zero on its diagonal");
    }
    substitute(n, triangle, form, width(b), matrix_at<T>(x, i));
  });
  return x;
}

LeastSquares lstsq(const char* name, const Tensor& a, const Tensor& b, double rcond) {
  require_countable(name, a);
  require_countable(name, b);
  const NoGrad paused;
  const int m = height(a), n = width(a), longer = std::max(m, n);
  // A small problem takes about as long in float64, and an ill-conditioned one then keeps its digits.
  if (a.dtype() == DType::float32 && std::max(longer, width(b)) <= small_side) {
    const LeastSquares wide = lstsq(name, a.to(DType::float64), b.to(DType::float64), rcond);
    return {wide.solution.to(DType::float32), wide.rank};
  }
  // The solution takes the place of b, which needs room for either. LAPACK finds no rank without a column.
  const Tensor padded = pad(b, {0, width(b) == 0, 0, longer - m});
  const Tensor work = flipped(broadcast_to(a, joined(batch_of(b), {m, n}))), x = flipped(padded);
  const Tensor rank = zeros(batch_of(b), DType::int64);
  each_matrix(work, [&]<class T>(T, int64_t i) {
    raw<int64_t>(rank)[i] = n;
    if (solve_if_full_rank(m, n, matrix_at<T>(work, i), height(x), matrix_at<T>(x, i), rcond)) return;
    pool::Vector<int> order(n);
    int found = 0;
    with_workspace<T>([&](T* space, int size) {
      cxxlapack::gelsy<int>(m, n, height(x), matrix_at<T>(work, i), m, matrix_at<T>(x, i), longer,
                            order.data(), T(rcond), found, space, size);
    });
    raw<int64_t>(rank)[i] = found;
  });
  return {flipped(slice(slice(x, -1, 0, n), -2, 0, width(b))), rank};
}

Tensor cholesky(const Tensor& lower) {
  const int n = width(lower);
  Tensor out = detach(lower).clone();
  each_matrix(out, [&]<class T>(T, int64_t i) {
    // Rows of a lower triangle are the columns of an upper one.
    T* const factor = matrix_at<T>(out, i);
    int failed = n <= small_side ? small_cholesky(n, factor) : cxxlapack::potrf<int>('U', n, factor, n);
    for (int64_t k = 0; failed == 0 && k < n; ++k) {
      // A pivot this small is what rounding has left of a zero.
      const T pivot = factor[k * (n + 1)], given = matrix_at<T>(lower, i)[k * (n + 1)];
      if (pivot * pivot <= std::max(2 * std::numeric_limits<T>::epsilon() * given, least_pivot<T>()))
        failed = k + 1;
    }
    if (failed == 0) return;
    refuse("cholesky", lower, i,
           "is not positive definite, from its leading minor of order " + std::to_string(failed) + " on");
  });
  return out;
}

Eigenpairs eigh(const char* name, const Tensor& a, bool upper, bool vectors) {
  require_countable(name, a);
  const int n = width(a), integer_count = 3 + 5 * n;
  const Tensor work = flipped(a), values = empty(joined(batch_of(a), {n}), a.dtype());
  each_matrix(a, [&]<class T>(T, int64_t i) {
    pool::Vector<int> integers(integer_count);
    const int failed = with_workspace<T>([&](T* space, int size) {
      return cxxlapack::syevd<int>(vectors ? 'V' : 'N', upper ? 'U' : 'L', n, matrix_at<T>(work, i), n,
                                   row_at<T>(values, i), space, size, integers.data(), integer_count);
    });
    if (failed != 0) refuse(name, a, i, "has eigenvalues that did not converge");
  });
  return {values, vectors ? flipped(work) : Tensor()};
}

SvdFactors svd(const char* name, const Tensor& a, SingularVectors vectors) {
  require_countable(name, a);
  const int m = height(a), n = width(a), k = std::min(m, n);
  const bool none = vectors == SingularVectors::none, full = vectors == SingularVectors::full;
  const int u_columns = none ? 0 : full ? m : k, vh_rows = none ? 0 : full ? n : k;
  const Shape batch = batch_of(a);
  // LAPACK is not called for an empty matrix, whose full factors are identities.
  const auto room = [&](int rows, int columns) {
    const Shape shape = joined(batch, {rows, columns});
    return k == 0 && full ? broadcast_to(eye(rows, a.dtype()), shape) : empty(shape, a.dtype());
  };
  const Tensor work = flipped(a), u = room(u_columns, m), vh = room(n, vh_rows);
  const Tensor s = empty(joined(batch, {k}), a.dtype());
  each_matrix(a, [&]<class T>(T, int64_t i) {
    pool::Vector<int> integers(8 * k);
    const int failed = with_workspace<T>([&](T* space, int size) {
      return cxxlapack::gesdd<int>(none   ? 'N'
                                   : full ? 'A'
                                          : 'S',
                                   m, n, matrix_at<T>(work, i), m, row_at<T>(s, i), matrix_at<T>(u, i), m,
                                   matrix_at<T>(vh, i), std::max(vh_rows, 1), space, size, integers.data());
    });
    if (failed != 0) refuse(name, a, i, "has singular values that did not converge");
  });
  return {flipped(u), s, flipped(vh)};
}

QrFactors qr(const Tensor& a, int64_t q_width) {
  require_countable("qr", a);
  const NoGrad paused;
  const int m = height(a), n = width(a), columns = std::max<int>(n, q_width);
  const Tensor work = flipped(columns > n ? pad(a, {0, columns - n}) : a);
  const Tensor r = zeros(joined(batch_of(a), {columns, n}), a.dtype());
  each_matrix(work, [&]<class T>(T, int64_t i) {
    // First r, with q as reflections below it; then q in their place.
    T* const both = matrix_at<T>(work, i);
    pool::Vector<T> scales(n);
    with_workspace<T>(
        [&](T* space, int size) { cxxlapack::geqrf<int>(m, n, both, m, scales.data(), space, size); });
    T* const triangle = matrix_at<T>(r, i);
    for (int64_t row = 0; row < n; ++row) {
      for (int64_t column = row; column < n; ++column) triangle[row * n + column] = both[column * m + row];
    }
    if (q_width == 0) return;
    with_workspace<T>([&](T* space, int size) {
      cxxlapack::orgqr<int>(m, columns, n, both, m, scales.data(), space, size);
    });
  });
  return {flipped(q_width == 0 ? slice(work, -2, 0, 0) : work), r};
}

}  // namespace xtape::lapack
