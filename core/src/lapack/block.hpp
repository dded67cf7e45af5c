#pragma once

#include <cstdint>

// Arithmetic on parts of matrices, in place: what blas.cpp offers to LAPACK. Nothing here checks or records.
namespace xtape::lapack {

/// A view of a matrix. One of its strides is 1.
template <class T>
struct Block {
  T* data;
  int64_t rows, columns, row_stride, column_stride = 1;

  T& operator()(int64_t i, int64_t j) const { return data[i * row_stride + j * column_stride]; }
  Block transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  /// `height` × `width` elements, from (i, j) on.
  Block part(int64_t i, int64_t j, int64_t height, int64_t width) const {
    return {&(*this)(i, j), height, width, row_stride, column_stride};
  }
  Block some_rows(int64_t first, int64_t count) const { return part(first, 0, count, columns); }
  Block some_columns(int64_t first, int64_t count) const { return part(0, first, rows, count); }
};

/// A square block of which only one triangle counts. With `unit`, its diagonal counts as ones.
template <class T>
struct Triangle {
  Block<T> block;
  bool upper, unit = false;

  Triangle transposed() const { return {block.transposed(), !upper, unit}; }
  /// The smaller triangle on `count` elements of the diagonal.
  Triangle corner(int64_t first, int64_t count) const {
    return {block.part(first, first, count, count), upper, unit};
  }
};

/// y += factor · x.
template <class T>
void add_multiple(int64_t count, T factor, const T* __restrict x, T* __restrict y) {
  for (int64_t i = 0; i < count; ++i) y[i] += factor * x[i];
}

template <class T>
struct Blocks {
  /// x *= factor, where a factor of 0 also clears NaNs.
  static void scale(T factor, Block<T> x);
  /// c += factor · a · b.
  static void add_product(T factor, Block<T> a, Block<T> b, Block<T> c);
  /// The same within a triangle of c.
  static void add_product(T factor, Block<T> a, Block<T> b, Triangle<T> c);
  /// b = a · b.
  static void multiply(Triangle<T> a, Block<T> b);
  /// b = a⁻¹ · b.
  static void solve(Triangle<T> a, Block<T> b);
};

}  // namespace xtape::lapack
