#pragma once

#include <cmath>
#include <utility>

#include "block.hpp"

// Factorisations of small matrices, in plain loops. LAPACK halves a matrix down to single columns, and on a
// small one its calls take ten times as long as the arithmetic. Each gives what its LAPACK routine would.
namespace xtape::lapack {

/// Up to this side, the plain loops are the faster.
constexpr int small_side = 24;

/// As getrf, for a square matrix stored by columns. `pivots` count from 1.
template <class T>
void small_lu(int64_t n, T* elements, int* pivots) {
  const Block<T> a{elements, n, n, 1, n};
  for (int64_t k = 0; k < n; ++k) {
    int64_t largest = k;
    for (int64_t i = k + 1; i < n; ++i)
      if (std::abs(a(i, k)) > std::abs(a(largest, k))) largest = i;
    pivots[k] = static_cast<int>(largest + 1);
    for (int64_t j = 0; j < n; ++j) std::swap(a(k, j), a(largest, j));
    const T pivot = a(k, k);
    if (pivot == 0) continue;  // the column is all zeros already
    for (int64_t i = k + 1; i < n; ++i) a(i, k) /= pivot;
    for (int64_t j = k + 1; j < n; ++j) add_multiple(n - k - 1, -a(k, j), &a(k + 1, k), &a(k + 1, j));
  }
}

/// As potrf, for the lower triangle of a matrix stored by rows. Returns 0, or the order of the first leading
/// minor that is not positive.
template <class T>
int small_cholesky(int64_t n, T* elements) {
  const Block<T> a{elements, n, n, n};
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

}  // namespace xtape::lapack
