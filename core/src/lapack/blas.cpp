#include <cmath>
#include <limits>
#include <numeric>

#include "block.hpp"
#include "internals.hpp"
#include "loops/dispatch.hpp"
#include "loops/fold.hpp"

// The routines in which LAPACK spends its time, with Fortran's conventions: every argument is a pointer,
// and a matrix is stored by columns that start `stride` apart. cmake/lapack.cmake directs LAPACK's calls
// here.
namespace xtape::lapack {
namespace {

using Flag = const char*;
using Int = const int*;

/// LAPACK spells a choice as a word in either case, of which the first letter counts.
bool is(Flag flag, char capital) { return *flag == capital || *flag == capital - 'A' + 'a'; }

/// `rows` and `columns` are those of the result, which is the stored matrix unless `form` says "transposed".
template <class T>
Block<T> block(T* data, Int rows, Int columns, Int stride, Flag form = "N") {
  return is(form, 'N') ? Block<T>{data, *rows, *columns, 1, *stride}
                       : Block<T>{data, *rows, *columns, *stride};
}

/// A vector whose elements may be `step` apart, as a contiguous one. Changes reach it by `write_back`.
template <class T>
class Contiguous {
 public:
  Contiguous(T* data, int count, int step) : data_(data), step_(step), copy_(step == 1 ? 0 : count) {
    for (size_t i = 0; i < copy_.size(); ++i) copy_[i] = data_[i * step_];
  }
  void write_back() const {
    for (size_t i = 0; i < copy_.size(); ++i) data_[i * step_] = copy_[i];
  }
  T* get() { return step_ == 1 ? data_ : copy_.data(); }

 private:
  T* data_;
  size_t step_;
  pool::Vector<T> copy_;
};

/// The Euclidean norm. The reference sums from left to right, which loses digits on a long column.
template <class T>
T nrm2(Int n, T* x, Int x_step) {
  if (*n <= 0) return 0;
  Contiguous elements(x, *n, *x_step);
  T* const first = elements.get();
  T squares = 0;
  fold<T>(kernels::Fold::sum_of_squares, 1, *n, 1, first, &squares);
  if (std::isnormal(squares * std::numeric_limits<T>::epsilon())) return std::sqrt(squares);
  // The squares overflowed or underflowed, which they cannot in a long double.
  return static_cast<T>(std::sqrt(
      std::accumulate(first, first + *n, 0.0L, [](auto sum, long double v) { return sum + v * v; })));
}

/// The largest magnitude ("M") or the largest sum of a column's magnitudes ("1"). The reference calls a
/// function for each element, to look for NaNs.
template <class T>
T lange(Flag norm, Int m, Int n, T* a, Int stride) {
  require(is(norm, 'M') || *norm == '1', "LAPACK", "asked for the norm {}", *norm);
  if (*m <= 0) return 0;
  T largest = 0;
  for (int64_t j = 0; j < *n; ++j) {
    const T* column = a + j * *stride;
    T high = 0, low = 0;
    if (is(norm, 'M')) {
      loops<T>().fold_rows(kernels::Fold::maximum, 1, *m, {column}, &high);
      loops<T>().fold_rows(kernels::Fold::minimum, 1, *m, {column}, &low);
    } else {
      for (int64_t i = 0; i < *m; ++i) high += std::abs(column[i]);
    }
    largest = std::max({largest, high, -low});
  }
  return largest;
}

// To the kernel, which reads rows, a matrix stored by columns is its transpose.
using enum kernels::VectorUse;

/// y = alpha · a · x + beta · y, or the same with aᵀ.
template <class T>
void gemv(Flag form, Int m, Int n, T* alpha, T* a, Int stride, T* x, Int x_step, T* beta, T* y, Int y_step) {
  if (*m == 0 || *n == 0) return;
  const bool plain = is(form, 'N');
  Contiguous in(x, plain ? *n : *m, *x_step), out(y, plain ? *m : *n, *y_step);
  Blocks<T>::scale(*beta, {out.get(), 1, plain ? *m : *n, 0});
  float_loops<T>().matrix_vector(
      plain ? weighted_rows : dots,
      {*n, *m, {a, *stride}, {(plain ? in : out).get(), 1}, (plain ? out : in).get(), *alpha});
  out.write_back();
}

/// a += alpha · x · yᵀ.
template <class T>
void ger(Int m, Int n, T* alpha, T* x, Int x_step, T* y, Int y_step, T* a, Int stride) {
  Contiguous column(x, *m, *x_step);
  float_loops<T>().matrix_vector(outer, {*n, *m, {a, *stride}, {y, *y_step}, column.get(), *alpha});
}

/// y = alpha · a · x + beta · y, for a symmetric a of which one triangle is stored.
template <class T>
void symv(Flag half, Int n, T* alpha, T* a, Int stride, T* x, Int x_step, T* beta, T* y, Int y_step) {
  Contiguous x_elements(x, *n, *x_step), y_elements(y, *n, *y_step);
  T *const in = x_elements.get(), *const out = y_elements.get();
  const Block<T> stored = block(a, n, n, stride);
  const bool upper = is(half, 'U');
  Blocks<T>::scale(*beta, {out, 1, *n, 0});
  // A few columns at a time: a small square on the diagonal, and a rectangle that also stands for its mirror
  // image.
  constexpr int64_t together = 4;
  for (int64_t first = 0; first < *n; first += together) {
    const int64_t last = std::min<int64_t>(first + together, *n);
    for (int64_t j = first; j < last; ++j) {
      T sum = 0;
      for (int64_t i = first; i < last; ++i) sum += in[i] * ((i < j) == upper ? stored(i, j) : stored(j, i));
      out[j] += *alpha * sum;
    }
    const int64_t top = upper ? 0 : last, height = upper ? first : *n - last;
    const kernels::Matrix<T> rectangle{&stored(top, first), *stride};
    float_loops<T>().matrix_vector(dots,
                                   {last - first, height, rectangle, {out + first, 1}, in + top, *alpha});
    float_loops<T>().matrix_vector(weighted_rows,
                                   {last - first, height, rectangle, {in + first, 1}, out + top, *alpha});
  }
  y_elements.write_back();
}

/// A triangle of a += alpha · (x · yᵀ + y · xᵀ).
template <class T>
void syr2(Flag half, Int n, T* alpha, T* x, Int x_step, T* y, Int y_step, T* a, Int stride) {
  Contiguous u(x, *n, *x_step), v(y, *n, *y_step);
  for (int64_t j = 0; j < *n; ++j) {
    const int64_t first = is(half, 'U') ? 0 : j, count = is(half, 'U') ? j + 1 : *n - j;
    add_multiple(count, *alpha * v.get()[j], u.get() + first, a + j * *stride + first);
    add_multiple(count, *alpha * u.get()[j], v.get() + first, a + j * *stride + first);
  }
}

/// c = alpha · a · b + beta · c.
template <class T>
void gemm(Flag a_form, Flag b_form, Int m, Int n, Int k, T* alpha, T* a, Int a_stride, T* b, Int b_stride,
          T* beta, T* c, Int c_stride) {
  const Block<T> out = block(c, m, n, c_stride);
  Blocks<T>::scale(*beta, out);
  Blocks<T>::add_product(*alpha, block(a, m, k, a_stride, a_form), block(b, k, n, b_stride, b_form), out);
}

/// A triangle of c = alpha · a · bᵀ + beta · c.
template <class T>
void update_triangle(Flag half, Flag form, Int n, Int k, T alpha, T* a, Int a_stride, T* b, Int b_stride,
                     T beta, T* c, Int c_stride) {
  const Triangle<T> out{block(c, n, n, c_stride), is(half, 'U')};
  for (int64_t j = 0; beta != 1 && j < *n; ++j)
    Blocks<T>::scale(beta, out.upper ? out.block.part(0, j, j + 1, 1) : out.block.part(j, j, *n - j, 1));
  Blocks<T>::add_product(alpha, block(a, n, k, a_stride, form), block(b, n, k, b_stride, form).transposed(),
                         out);
}

/// b = alpha · b, and then `apply(a, b)` for a triangle on the left of b, or its mirror image on the right.
template <class T, void apply(Triangle<T>, Block<T>)>
void with_triangle(Flag side, Flag half, Flag form, Flag diagonal, Int m, Int n, T* alpha, T* a, Int a_stride,
                   T* b, Int b_stride) {
  const bool left = is(side, 'L');
  const Block<T> out = block(b, m, n, b_stride);
  const Triangle<T> stored{block(a, left ? m : n, left ? m : n, a_stride), is(half, 'U'), is(diagonal, 'U')};
  Blocks<T>::scale(*alpha, out);
  apply(is(form, 'N') == left ? stored : stored.transposed(), left ? out : out.transposed());
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define XTAPE_DEFINE_BLAS(prefix, T)                                                                       \
  T prefix##nrm2_(Int n, T* x, Int xs) { return nrm2(n, x, xs); }                                          \
  T prefix##lange_(Flag norm, Int m, Int n, T* a, Int as) { return lange(norm, m, n, a, as); }             \
  void prefix##gemv_(Flag f, Int m, Int n, T* alpha, T* a, Int as, T* x, Int xs, T* beta, T* y, Int ys) {  \
    gemv(f, m, n, alpha, a, as, x, xs, beta, y, ys);                                                       \
  }                                                                                                        \
  void prefix##ger_(Int m, Int n, T* alpha, T* x, Int xs, T* y, Int ys, T* a, Int as) {                    \
    ger(m, n, alpha, x, xs, y, ys, a, as);                                                                 \
  }                                                                                                        \
  void prefix##symv_(Flag h, Int n, T* alpha, T* a, Int as, T* x, Int xs, T* beta, T* y, Int ys) {         \
    symv(h, n, alpha, a, as, x, xs, beta, y, ys);                                                          \
  }                                                                                                        \
  void prefix##syr2_(Flag h, Int n, T* alpha, T* x, Int xs, T* y, Int ys, T* a, Int as) {                  \
    syr2(h, n, alpha, x, xs, y, ys, a, as);                                                                \
  }                                                                                                        \
  void prefix##gemm_(Flag af, Flag bf, Int m, Int n, Int k, T* alpha, T* a, Int as, T* b, Int bs, T* beta, \
                     T* c, Int cs) {                                                                       \
    gemm(af, bf, m, n, k, alpha, a, as, b, bs, beta, c, cs);                                               \
  }                                                                                                        \
  void prefix##syrk_(Flag h, Flag f, Int n, Int k, T* alpha, T* a, Int as, T* beta, T* c, Int cs) {        \
    update_triangle(h, f, n, k, *alpha, a, as, a, as, *beta, c, cs);                                       \
  }                                                                                                        \
  void prefix##syr2k_(Flag h, Flag f, Int n, Int k, T* alpha, T* a, Int as, T* b, Int bs, T* beta, T* c,   \
                      Int cs) {                                                                            \
    update_triangle(h, f, n, k, *alpha, a, as, b, bs, *beta, c, cs);                                       \
    update_triangle<T>(h, f, n, k, *alpha, b, bs, a, as, 1, c, cs);                                        \
  }                                                                                                        \
  void prefix##trmm_(Flag s, Flag h, Flag f, Flag d, Int m, Int n, T* alpha, T* a, Int as, T* b, Int bs) { \
    with_triangle<T, Blocks<T>::multiply>(s, h, f, d, m, n, alpha, a, as, b, bs);                          \
  }                                                                                                        \
  void prefix##trsm_(Flag s, Flag h, Flag f, Flag d, Int m, Int n, T* alpha, T* a, Int as, T* b, Int bs) { \
    with_triangle<T, Blocks<T>::solve>(s, h, f, d, m, n, alpha, a, as, b, bs);                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

XTAPE_DEFINE_BLAS(xtape_s, float)
XTAPE_DEFINE_BLAS(xtape_d, double)

/// LAPACK's own would end the process.
void xtape_xerbla_(const char* routine, Int argument, size_t length) {
  fail(ErrorCode::numeric, std::string_view(routine, length), "LAPACK refused its argument {}", *argument);
}

/// Fortran's `a // b`, which is all that LAPACK needs of the Fortran runtime.
void xtape__gfortran_concat_string(size_t length, char* out, size_t a_length, const char* a, size_t b_length,
                                   const char* b) {
  for (size_t i = 0; i < length; ++i)
    out[i] = i < a_length ? a[i] : i - a_length < b_length ? b[i - a_length] : ' ';
}

}  // extern "C"

}  // namespace xtape::lapack
