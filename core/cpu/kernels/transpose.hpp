#pragma once

#include "simd.hpp"

// Transposing, through registers.
namespace xtape::kernels::XTAPE_SET {
namespace {

/// Copies four rows, from columns that are contiguous. Shuffles are cheap only within four lanes, so for
/// eight columns the loads put column c + 4 beside column c.
template <class T, int... lane>
void transpose_tile(Matrix<T> out, Matrix<const T> x, std::integer_sequence<int, lane...>) {
  constexpr int width = sizeof...(lane);
  // NOLINTNEXTLINE(modernize-use-using)
  typedef T Four __attribute__((vector_size(4 * sizeof(T)), aligned(alignof(T)), may_alias));
  const auto four = [&](int j) { return *reinterpret_cast<const Four*>(x.data + j * x.column_stride); };
  const auto load = [&](int j) { return __builtin_shufflevector(four(j), four(j + width - 4), lane...); };
  const auto store = [&](int i, auto row) { __builtin_memcpy(out.at(i), &row, sizeof(row)); };
  // In each four lanes: a0 b0 a1 b1, and a2 b2 a3 b3.
  const auto low = [](auto a, auto b) {
    return __builtin_shufflevector(a, b, (lane / 4 * 4 + lane % 4 / 2 + lane % 2 * width)...);
  };
  const auto high = [](auto a, auto b) {
    return __builtin_shufflevector(a, b, (lane / 4 * 4 + lane % 4 / 2 + lane % 2 * width + 2)...);
  };
  const auto a = load(0), b = load(1), c = load(2), d = load(3);
  store(0, low(low(a, c), low(b, d)));
  store(1, high(low(a, c), low(b, d)));
  store(2, low(high(a, c), high(b, d)));
  store(3, high(high(a, c), high(b, d)));
}

/// Copies into rows from a source whose columns are contiguous.
template <class T>
[[gnu::flatten]] void copy_transposed(int64_t rows, int64_t columns, Matrix<T> out, Matrix<const T> x) {
  constexpr int width = sizeof(T) == 4 && lanes<float> >= 8 ? 8 : 4;
  const int64_t whole_rows = rows / 4 * 4, whole_columns = columns / width * width;
  out.column_stride = x.row_stride = 1;  // as they are, but now the compiler knows
  for (int64_t j = 0; j < whole_columns; j += width) {
    for (int64_t i = 0; i < whole_rows; i += 4)
      transpose_tile(out.from(i, j), x.from(i, j), std::make_integer_sequence<int, width>());
  }
  for (int64_t j = whole_columns; j < columns; ++j) {
    for (int64_t i = 0; i < whole_rows; ++i) *out.at(i, j) = *x.at(i, j);
  }
  for (int64_t i = whole_rows; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) *out.at(i, j) = *x.at(i, j);
  }
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
