#pragma once

#include "simd.hpp"

// A matrix against vectors, where LAPACK spends the time that is not in products. Each element of the matrix
// is used once, so nothing is packed; several rows go side by side, to share the loads of the vector.
namespace xtape::kernels::XTAPE_SET {
namespace {

template <int rows, class T>
[[gnu::flatten]] void some_rows(VectorUse use, const MatrixAndVectors<T>& p, int64_t first) {
  const Matrix<T> a = p.a.from(first), per_row = p.per_row.from(first);
  T* const per_column = p.per_column;
  Vec<T> each[rows];
  for (int i = 0; i < rows; ++i) each[i] = use == VectorUse::dots ? 0 : p.factor * *per_row.at(i);

  if (use == VectorUse::dots) {
    each_vector<T>(p.columns, [&](int64_t j, auto io) {
      const Vec<T> x = io.load(per_column + j);
      for (int i = 0; i < rows; ++i) each[i] = each[i] + x * io.load(a.at(i) + j);
    });
    for (int i = 0; i < rows; ++i)
      *per_row.at(i) +=
          p.factor * across_lanes(Register<T>(each[i].part[0]), [](auto x, auto y) { return x + y; });
  } else if (use == VectorUse::weighted_rows) {
    each_vector<T>(p.columns, [&](int64_t j, auto io) {
      Vec<T> sum = io.load(per_column + j);
      for (int i = 0; i < rows; ++i) sum = sum + each[i] * io.load(a.at(i) + j);
      io.store(per_column + j, sum);
    });
  } else {
    each_vector<T>(p.columns, [&](int64_t j, auto io) {
      const Vec<T> x = io.load(per_column + j);
      for (int i = 0; i < rows; ++i) io.store(a.at(i) + j, io.load(a.at(i) + j) + each[i] * x);
    });
  }
}

template <class T>
void matrix_vector(VectorUse use, const MatrixAndVectors<T>& p) {
  constexpr int together = 4;
  int64_t i = 0;
  for (; i + together <= p.rows; i += together) some_rows<together>(use, p, i);
  for (; i < p.rows; ++i) some_rows<1>(use, p, i);
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
