#pragma once

#include <cmath>
#include <utility>

#include "lapack.hpp"

// Small matrices, in plain loops. OpenBLAS takes a buffer under one lock in each of these routines, which
// makes a batch of 4 × 4 matrices ten times as slow. Each gives what its routine would.
namespace xtape::lapack {

/// Up to this side, the plain loops are the faster.
constexpr int small_side = 24;

/// y -= factor · x.
template <class T>
void subtract_multiple(int64_t count, T factor, const T* __restrict x, T* __restrict y) {
  for (int64_t i = 0; i < count; ++i) y[i] -= factor * x[i];
}

/// As getrf, for a square matrix stored by columns. `pivots` count from 1.
template <class T>
void small_lu(int64_t n, T* elements, int* pivots) {
  const auto a = [&](int64_t i, int64_t j) -> T& { return elements[j * n + i]; };
  for (int64_t k = 0; k < n; ++k) {
    int64_t largest = k;
    for (int64_t i = k + 1; i < n; ++i)
      if (std::abs(a(i, k)) > std::abs(a(largest, k))) largest = i;
    pivots[k] = static_cast<int>(largest + 1);
    for (int64_t j = 0; j < n; ++j) std::swap(a(k, j), a(largest, j));
    const T pivot = a(k, k);
    if (pivot == 0) continue;  // the column is all zeros already
    for (int64_t i = k + 1; i < n; ++i) a(i, k) /= pivot;
    for (int64_t j = k + 1; j < n; ++j) subtract_multiple(n - k - 1, a(k, j), &a(k + 1, k), &a(k + 1, j));
  }
}

/// As potrf, for the lower triangle of a matrix stored by rows. Returns 0, or the order of the first leading
/// minor that is not positive.
template <class T>
int small_cholesky(int64_t n, T* elements) {
  const auto a = [&](int64_t i, int64_t j) -> T& { return elements[i * n + j]; };
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = j; i < n; ++i) {
      T rest = a(i, j);
      for (int64_t k = 0; k < j; ++k) rest -= a(i, k) * a(j, k);
      if (i == j && !(rest > 0)) return static_cast<int>(j + 1);
      a(i, j) = i == j ? std::sqrt(rest) : rest / a(j, j);
    }
  }
  return 0;
}

/// As trsm, for matrices stored by rows.
template <class T>
void small_substitution(int64_t n, const T* elements, TriangleForm form, int64_t columns, T* b) {
  const auto a = [&](int64_t i, int64_t j) { return elements[form.transposed ? j * n + i : i * n + j]; };
  const bool from_last = form.upper != form.transposed;
  for (int64_t step = 0; step < n; ++step) {
    const int64_t i = from_last ? n - 1 - step : step, first_known = from_last ? i + 1 : 0;
    T* const row = b + i * columns;
    for (int64_t j = first_known; j < first_known + step; ++j)
      subtract_multiple(columns, a(i, j), b + j * columns, row);
    const T pivot = form.unit ? 1 : a(i, i);
    for (int64_t column = 0; column < columns; ++column) row[column] /= pivot;
  }
}

}  // namespace xtape::lapack
