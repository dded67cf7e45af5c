#pragma once

#include "bfloat16.hpp"

// The inner loop of the matrix product: a tile of c stays in registers while its sums are added up.
namespace xtape::kernels::XTAPE_SET {
namespace {

constexpr int tile_rows = 6;
/// With 16 registers, 6 × 2 sums leave room for a row of b and an element of a; with 32, 6 × 4 do.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int tile_vectors = 4;
#else
constexpr int tile_vectors = 2;
#endif
template <class T>
constexpr int64_t panel_width = tile_vectors* lanes<T>;

/// Part of a product, c = a · b + addend, that tiles of one size cover. b is padded to whole vectors.
template <class T>
struct Tiling {
  int64_t rows, columns, depth;
  Matrix<const T> a, b, addend;
  int64_t panel_stride;  // from one panel of b to the next
  Matrix<T> c;
};

/// The inner loop. The tile's last vector has `last` lanes.
template <class T, Operands operands, int rows, int vectors>
void tile(int64_t depth, Matrix<const T> a, Matrix<const T> b, Matrix<const T> addend, Matrix<T> c,
          int last) {
  Vec<T> sums[rows][vectors];
#pragma GCC unroll 8
  for (int i = 0; i < rows; ++i) {
#pragma GCC unroll 8
    for (int j = 0; j < vectors; ++j) {
      sums[i][j] = 0;
      if (depth >= 64 && j * sizeof(Batch<T>) % 64 == 0) __builtin_prefetch(c.at(i) + j * lanes<T>, 1);
    }
  }
  const T *column = a.data, *const end = b.at(depth);
#pragma GCC unroll 1
  for (const T* row = b.data; row != end; column += a.column_stride, row += b.row_stride) {
#pragma GCC unroll 8
    for (int i = 0; i < rows; ++i) {
      const auto factor = Vec<T>::copies_of(column[i * a.row_stride]);
#pragma GCC unroll 8
      for (int j = 0; j < vectors; ++j)
        sums[i][j] = multiply_add<operands>(sums[i][j], factor, Whole<T, 1>().load(row + j * lanes<T>));
    }
  }
  const auto finish = [&](int last_lanes) {
#pragma GCC unroll 8
    for (int i = 0; i < rows; ++i) {
#pragma GCC unroll 8
      for (int j = 0; j < vectors; ++j) {
        const Partial<T> io{j + 1 < vectors ? lanes<T> : last_lanes};
        if (addend.data) sums[i][j] = sums[i][j] + io.load(addend.at(i) + j * lanes<T>);
        io.store(c.at(i) + j * lanes<T>, sums[i][j]);
      }
    }
  };
  // Whole tiles get a copy with no tests in it.
  last == lanes<T> ? finish(lanes<T>) : finish(last);
}

template <class T, Operands operands, int rows, int vectors>
[[gnu::noinline, gnu::flatten]] void tiles(const Tiling<T>& tiling) {
  const Tiling<T> t = tiling;  // a copy that stores cannot alias
  const int last = t.columns - (t.columns - 1) / lanes<T> * lanes<T>;
  for (int64_t i = 0; i < t.rows; i += rows) {
    Matrix<const T> b = t.b;
    for (int64_t j = 0; j < t.columns; j += vectors * lanes<T>, b.data += t.panel_stride) {
      const Matrix<const T> addend{t.addend.data ? t.addend.at(i) + j : nullptr, t.addend.row_stride};
      tile<T, operands, rows, vectors>(t.depth, t.a.from(i), b, addend, {t.c.at(i) + j, t.c.row_stride},
                                       last);
    }
  }
}

/// Covers `t.rows` rows, in tiles of the given height: whole panels first, then what is left at the side.
template <Operands operands, class T, int... size>
void cover(Tiling<T> t, int64_t height, std::integer_sequence<int, size...>) {
  static constexpr void (*by_size[])(const Tiling<T>&) = {
      tiles<T, operands, size / tile_vectors + 1, size % tile_vectors + 1>...};
  const int64_t panels = t.columns / panel_width<T>, whole = panels * panel_width<T>,
                rest = t.columns - whole;
  t.columns = whole;
  if (whole > 0) by_size[height * tile_vectors - 1](t);
  if (rest == 0) return;
  t.columns = rest;
  t.b.data += panels * t.panel_stride;
  t.c.data += whole;
  if (t.addend.data) t.addend.data += whole;
  by_size[(height - 1) * tile_vectors + (rest - 1) / lanes<T>](t);
}

using TileSizes = std::make_integer_sequence<int, tile_rows * tile_vectors>;

/// Rows of a that are taken at once: a whole number of tiles and of cache lines.
constexpr int64_t strip_rows = 96;

/// Some rows of a, taken at once, in tiles of one height.
struct Strip {
  int64_t rows, tile_height;
};

/// A tile of one or two rows leaves the multipliers idle. So where the rows would end in one, the last whole
/// tile is held back, and the 7 or 8 rows that then remain go as 4 + 3 or 4 + 4.
constexpr Strip next_strip(int64_t remaining_rows) {
  if (remaining_rows <= tile_rows) return {remaining_rows, remaining_rows};
  if (remaining_rows == 7) return {4, 4};
  if (remaining_rows == 8) return {8, 4};
  const int64_t last_tile = remaining_rows % tile_rows;
  const int64_t held_back = last_tile == 1 || last_tile == 2 ? tile_rows + last_tile : last_tile;
  return {lesser(strip_rows, remaining_rows - held_back), tile_rows};
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
