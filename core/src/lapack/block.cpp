#include "block.hpp"

#include "internals.hpp"
#include "loops/costs.hpp"
#include "loops/map.hpp"
#include "loops/parallel.hpp"
#include "loops/product.hpp"

namespace xtape::lapack {
namespace {

/// A triangle is halved until it is this small, so that nearly all of its work is in rectangular products.
constexpr int64_t smallest_solved = 8, smallest_updated = 32;
/// Rows² · columns, up to which solving takes less time than setting up its vector loops.
constexpr int64_t most_by_elements = 1024;
/// A thread solves for up to this many right-hand sides at a time, which stay in its cache meanwhile.
constexpr int64_t strip_columns = 128;

/// A block of uninitialised rows, from the pool.
template <class T>
class Scratch : public Block<T> {
 public:
  Scratch(int64_t rows, int64_t columns)
      : Block<T>{pool::Allocator<T>().allocate(rows * columns), rows, columns, columns} {}
  ~Scratch() { pool::Allocator<T>().deallocate(this->data, this->rows * this->columns); }
  Scratch(const Scratch&) = delete;
};

template <class T>
kernels::Matrix<T> matrix(const Block<T>& x) {
  return {x.data, x.row_stride, x.column_stride};
}

template <class T>
void copy(Block<T> from, Block<T> to) {
  if (to.column_stride != 1) return copy(from.transposed(), to.transposed());
  const kernels::Matrix<const T> source = matrix(from);
  loops<T>().zip(kernels::Zip::copy, to.rows, to.columns, matrix(to), &source);
}

/// to = factor · from, for blocks of contiguous rows.
template <class T>
void copy_scaled(T factor, Block<T> from, Block<T> to) {
  zip_block<T>(kernels::Zip::multiply, to.rows, to.columns, matrix(to), matrix(from), {&factor, 0, 0});
}

/// c = a · b or, with `accumulate`, c += a · b.
template <class T>
void product(Block<T> a, Block<T> b, Block<T> c, bool accumulate) {
  if (c.column_stride != 1) return product(b.transposed(), a.transposed(), c.transposed(), accumulate);
  xtape::multiply<T>({c.rows, c.columns, a.columns, matrix(a), matrix(b), matrix(c), nullptr, accumulate},
                     Precision::float32);
}

/// Where to cut a length in two, so that the first part is a whole number of SIMD vectors.
int64_t half_of(int64_t length) { return divide_up(length, 2 * smallest_solved) * smallest_solved; }

/// b = a⁻¹ · b, an element at a time.
template <class T>
void substitute_by_elements(Triangle<T> a, Block<T> b) {
  const int64_t n = b.rows;
  for (int64_t step = 0; step < n; ++step) {
    const int64_t i = a.upper ? n - 1 - step : step;
    for (int64_t column = 0; column < b.columns; ++column) {
      T rest = b(i, column);
      for (int64_t j = a.upper ? i + 1 : 0; j < (a.upper ? n : i); ++j) rest -= a.block(i, j) * b(j, column);
      b(i, column) = a.unit ? rest : rest / a.block(i, i);
    }
  }
}

/// b = a⁻¹ · b, for contiguous rows of b.
template <class T>
void substitute(Triangle<T> a, Block<T> b) {
  const int64_t n = b.rows;
  if (n <= smallest_solved) {
    for (int64_t step = 0; step < n; ++step) {
      const int64_t i = a.upper ? n - 1 - step : step;
      T* const row = &b(i, 0);
      for (int64_t j = a.upper ? i + 1 : 0; j < (a.upper ? n : i); ++j)
        add_multiple(b.columns, -a.block(i, j), &b(j, 0), row);
      if (a.unit) continue;
      const T pivot = a.block(i, i);
      for (int64_t column = 0; column < b.columns; ++column) row[column] /= pivot;
    }
    return;
  }
  // One half of the unknowns does not depend on the other, and is then taken out of the other's equations.
  const int64_t half = half_of(n), known = a.upper ? half : 0, unknown = a.upper ? 0 : half;
  const Block<T> first = b.some_rows(known, a.upper ? n - half : half),
                 second = b.some_rows(unknown, n - first.rows);
  substitute(a.corner(known, first.rows), first);
  Blocks<T>::add_product(-1, a.block.part(unknown, known, second.rows, first.rows), first, second);
  substitute(a.corner(unknown, second.rows), second);
}

}  // namespace

template <class T>
void Blocks<T>::scale(T factor, Block<T> x) {
  if (factor == 1 || x.rows == 0 || x.columns == 0) return;
  if (x.column_stride != 1) x = x.transposed();
  if (factor != 0) return copy_scaled(factor, x, x);
  for (int64_t i = 0; i < x.rows; ++i) std::fill_n(&x(i, 0), x.columns, 0);
}

template <class T>
void Blocks<T>::add_product(T factor, Block<T> a, Block<T> b, Block<T> c) {
  if (c.rows == 0 || c.columns == 0 || a.columns == 0) return;
  if (factor == 1) return product(a, b, c, true);
  // The kernel takes no factor, so it goes into a copy of the smaller operand, laid out as that is.
  if (a.rows > b.columns) return add_product(factor, b.transposed(), a.transposed(), c.transposed());
  const bool by_rows = a.column_stride == 1;
  const Block<T> stored = by_rows ? a : a.transposed();
  const Scratch<T> scaled(stored.rows, stored.columns);
  copy_scaled<T>(factor, stored, scaled);
  by_rows ? product<T>(scaled, b, c, true) : product(scaled.transposed(), b, c, true);
}

template <class T>
void Blocks<T>::add_product(T factor, Block<T> a, Block<T> b, Triangle<T> c) {
  if (c.block.column_stride != 1) return add_product(factor, b.transposed(), a.transposed(), c.transposed());
  const int64_t n = a.rows;
  if (n == 0 || a.columns == 0) return;
  if (n <= smallest_updated) {
    const Scratch<T> whole(n, n);
    product<T>(a, b, whole, false);
    for (int64_t i = 0; i < n; ++i) {
      const int64_t first = c.upper ? i : 0;
      add_multiple(c.upper ? n - i : i + 1, factor, &whole(i, first), &c.block(i, first));
    }
    return;
  }
  const int64_t half = half_of(n), rest = n - half;
  const Block<T> top = a.some_rows(0, half), bottom = a.some_rows(half, rest);
  const Block<T> left = b.some_columns(0, half), right = b.some_columns(half, rest);
  add_product(factor, top, left, c.corner(0, half));
  add_product(factor, bottom, right, c.corner(half, rest));
  if (c.upper) return add_product(factor, top, right, c.block.part(0, half, half, rest));
  add_product(factor, bottom, left, c.block.part(half, 0, rest, half));
}

template <class T>
void Blocks<T>::multiply(Triangle<T> a, Block<T> b) {
  const int64_t n = b.rows;
  if (n == 0 || b.columns == 0) return;
  // LAPACK multiplies by narrow triangles only, so their zeros cost little.
  const Scratch<T> square(n, n), result(b.columns, n);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < n; ++j) square(i, j) = (a.upper ? j < i : j > i) ? 0 : a.block(i, j);
    if (a.unit) square(i, i) = 1;
  }
  product<T>(square, b, result.transposed(), false);
  copy(result.transposed(), b);
}

template <class T>
void Blocks<T>::solve(Triangle<T> a, Block<T> b) {
  if (b.rows == 0 || (b.rows == 1 && a.unit)) return;
  if (b.rows * b.rows * b.columns <= most_by_elements) return substitute_by_elements(a, b);
  // The strips depend on the shape alone, so the bits do not depend on the threads.
  const int64_t strips = divide_up(b.columns, strip_columns);
  parallel_each(strips, cost::product<T>(1.0 * b.rows * b.rows * b.columns), [&](int64_t index) {
    const int64_t first = b.columns * index / strips;
    const Block<T> strip = b.some_columns(first, b.columns * (index + 1) / strips - first);
    if (strip.column_stride == 1) return substitute(a, strip);
    const Scratch<T> by_rows(strip.rows, strip.columns);
    copy<T>(strip, by_rows);
    substitute<T>(a, by_rows);
    copy<T>(by_rows, strip);
  });
}

template struct Blocks<float>;
template struct Blocks<double>;

}  // namespace xtape::lapack
