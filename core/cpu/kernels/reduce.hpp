#pragma once

#include "zip.hpp"

// Reductions of a block's rows or columns, none of which is empty.
namespace xtape::kernels::XTAPE_SET {
namespace {

/// A register's worth of any element type, int64 included, at any alignment.
template <class T>
struct Pack {
  typedef T Lanes __attribute__((vector_size(sizeof(Register<float>))));  // NOLINT(modernize-use-using)
  static constexpr int64_t size = sizeof(Lanes) / sizeof(T);
  static Lanes load(const T* from) {
    Lanes all;
    __builtin_memcpy(&all, from, sizeof(all));
    return all;
  }
  static void store(T* to, Lanes all) { __builtin_memcpy(to, &all, sizeof(all)); }
};

/// Calls `loop(term, combine)` with the two halves of a reduction, which take scalars and packs alike.
template <class Loop>
void with_reduction(Reduce kind, Loop loop) {
  const auto same = [](auto x) { return x; };
  const auto plus = [](auto a, auto b) { return a + b; };
  // clang-format off
  switch (kind) {
    case Reduce::sum: return loop(same, plus);
    case Reduce::sum_of_squares: return loop([](auto x) { return x * x; }, plus);
    case Reduce::product: return loop(same, [](auto a, auto b) { return a * b; });
    case Reduce::maximum: return loop(same, [](auto a, auto b) { return maximum(a, b); });
    case Reduce::minimum: return loop(same, [](auto a, auto b) { return minimum(a, b); });
  }
  // clang-format on
}

/// Reduces `at(first)` up to `at(count - 1)` into `result`, four at a time so as not to wait on each step.
template <class Value, class At, class Combine>
Value reduce_run(Value result, int64_t first, int64_t count, At at, Combine combine) {
  int64_t i = first;
  for (; i + 4 <= count; i += 4) {
    result = combine(result, combine(combine(at(i), at(i + 1)), combine(at(i + 2), at(i + 3))));
  }
  for (; i < count; ++i) result = combine(result, at(i));
  return result;
}

template <class T>
[[gnu::flatten]] void reduce_rows(Reduce kind, int64_t rows, int64_t columns, Matrix<const T> x, T* out) {
  const int64_t packs = columns / Pack<T>::size;
  with_reduction(kind, [&](auto term, auto combine) {
    for (int64_t i = 0; i < rows; ++i) {
      const T* row = x.at(i);
      const auto one = [&](int64_t j) { return term(row[j]); };
      const auto pack = [&](int64_t j) { return term(Pack<T>::load(row + j * Pack<T>::size)); };
      const T most = packs > 0 ? across_lanes(reduce_run(pack(0), 1, packs, pack, combine), combine) : one(0);
      out[i] = reduce_run(most, packs > 0 ? packs * Pack<T>::size : 1, columns, one, combine);
    }
  });
}

template <class T>
[[gnu::flatten]] void reduce_columns(Reduce kind, int64_t rows, int64_t columns, Matrix<const T> x, T* out) {
  const int64_t band = columns * sizeof(T) <= 512 ? 32 : 8;  // rows that are read side by side
  with_reduction(kind, [&](auto term, auto combine) {
    for (int64_t j = 0; j < columns; ++j) out[j] = term(x.data[j]);
    for (int64_t first = 1; first < rows; first += band) {
      const int64_t last = lesser(first + band, rows);
      int64_t j = 0;
      const auto one = [&](int64_t i) { return term(x.at(i)[j]); };
      const auto pack = [&](int64_t i) { return term(Pack<T>::load(x.at(i) + j)); };
      for (; j + Pack<T>::size <= columns; j += Pack<T>::size) {
        Pack<T>::store(out + j, reduce_run(Pack<T>::load(out + j), first, last, pack, combine));
      }
      for (; j < columns; ++j) out[j] = reduce_run(out[j], first, last, one, combine);
    }
  });
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
