#pragma once

#include "zip.hpp"

// Reductions of a block's rows or columns, none of which is empty.
namespace xtape::kernels::XTAPE_SET {
namespace {

/// Calls `loop(term, combine)` with the two halves of a fold.
template <class T, class Loop>
void with_fold(Fold fold, Loop loop) {
  const auto same = [](T x) { return x; };
  const auto plus = [](T a, T b) { return a + b; };
  // clang-format off
  switch (fold) {
    case Fold::sum: return loop(same, plus);
    case Fold::sum_of_squares: return loop([](T x) { return x * x; }, plus);
    case Fold::maximum: return loop(same, [](T a, T b) { return maximum(a, b); });
    case Fold::minimum: return loop(same, [](T a, T b) { return minimum(a, b); });
  }
  // clang-format on
}

template <int count, class T, class Combine>
T fold_tree(T* partial, Combine combine) {
  if constexpr (count == 1) {
    return partial[0];
  } else {
#pragma GCC unroll 1
    for (int i = 0; i < count / 2; ++i) partial[i] = combine(partial[i], partial[i + count / 2]);
    return fold_tree<count / 2>(partial, combine);
  }
}

template <class T>
void fold_rows(Fold fold, int64_t rows, int64_t columns, Matrix<const T> x, T* out) {
  constexpr int ways = 32;  // independent partial results: enough registers to hide an add's latency
  with_fold<T>(fold, [&](auto term, auto combine) {
    for (int64_t i = 0; i < rows; ++i) {
      const T* row = x.at(i);
      T result = term(row[0]);
      int64_t j = 1;
      if (columns >= ways) {
        T partial[ways];
        for (int way = 0; way < ways; ++way) partial[way] = term(row[way]);
        for (j = ways; j + ways <= columns; j += ways) {
          for (int way = 0; way < ways; ++way) partial[way] = combine(partial[way], term(row[j + way]));
        }
        result = fold_tree<ways>(partial, combine);
      }
      for (; j < columns; ++j) result = combine(result, term(row[j]));
      out[i] = result;
    }
  });
}

template <class T>
void fold_columns(Fold fold, int64_t rows, int64_t columns, Matrix<const T> x, T* __restrict out) {
  with_fold<T>(fold, [&](auto term, auto combine) {
    for (int64_t j = 0; j < columns; ++j) out[j] = term(x.data[j]);
    int64_t i = 1;
    for (; i + 4 <= rows; i += 4) {
      const T *a = x.at(i), *b = x.at(i + 1), *c = x.at(i + 2), *d = x.at(i + 3);
      for (int64_t j = 0; j < columns; ++j) {
        out[j] = combine(out[j], combine(combine(term(a[j]), term(b[j])), combine(term(c[j]), term(d[j]))));
      }
    }
    for (; i < rows; ++i) {
      const T* row = x.at(i);
      for (int64_t j = 0; j < columns; ++j) out[j] = combine(out[j], term(row[j]));
    }
  });
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
