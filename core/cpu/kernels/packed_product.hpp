#pragma once

#include "product.hpp"

// Products of a few rows with a matrix that was laid out as panels once, and is used many times.
namespace xtape::kernels::XTAPE_SET {
namespace {

template <class T>
void pack(Operands given, int64_t depth, int64_t width, Matrix<const T> b, T* packed) {
  // `across_panels` reads whole panels, not just whole vectors.
  const int64_t whole = width / panel_width<T> * panel_width<T>, rows = packed_depth(given, depth);
  if (whole < width) __builtin_memset(packed + whole * rows, 0, rows * panel_width<T> * sizeof(T));
  with_operands<T>(given, [&]<Operands operands>() { pack_b<operands>(depth, width, b, packed); });
}

/// A tile of one or two rows has too few sums to keep the multipliers busy, so this takes several panels side
/// by side. Each sum runs in the same order as in a tile.
template <Operands operands, int rows, class T>
[[gnu::noinline, gnu::flatten]] void across_panels(const Product<T>& p, Matrix<const T> addend) {
  constexpr int64_t panel = panel_width<T>;
  constexpr int busy_sums = 8, panels = busy_sums / (rows * tile_vectors);
  using Row = Vec<T, tile_vectors>;
  const int64_t last_panel = (p.n - 1) / panel * panel;
  for (int64_t first = 0; first < p.n; first += panels * panel) {
    const T* b[panels];
    Row sums[rows][panels];
    for (int j = 0; j < panels; ++j) {
      b[j] = p.b.data + lesser(first + j * panel, last_panel) * p.k;  // past the end, the last one again
      for (int i = 0; i < rows; ++i) sums[i][j] = 0;
    }
    for (int64_t k = 0; k < p.k; ++k) {
      for (int i = 0; i < rows; ++i) {
        const Row factor = Row::copies_of(p.a.at(i)[k]);
        for (int j = 0; j < panels; ++j)
          sums[i][j] =
              multiply_add<operands>(sums[i][j], factor, Whole<T, tile_vectors>().load(b[j] + k * panel));
      }
    }
    for (int i = 0; i < rows; ++i) {
      T row[panels * panel];
      for (int j = 0; j < panels; ++j) Whole<T, tile_vectors>().store(row + j * panel, sums[i][j]);
      each_vector<T>(lesser(panels * panel, p.n - first), [&](int64_t j, auto io) {
        const Vec<T> sum = io.load(row + j);
        io.store(p.c.at(i) + first + j, addend.data ? sum + io.load(addend.at(i) + first + j) : sum);
      });
    }
  }
}

/// The panels come from far away and the rows are near, so all rows meet a few panels while those are in L1.
template <Operands operands, class T>
void multiply_by_panels(const Product<T>& p) {
  const Matrix<const T> addend = p.accumulate ? p.c : Matrix<const T>{p.bias, 0};
  if (p.m == 1) return across_panels<operands, 1>(p, addend);
  if (p.m == 2) return across_panels<operands, 2>(p, addend);
  constexpr int64_t panel = panel_width<T>, half_of_l1 = 16 * 1024 / sizeof(T);
  const int64_t width = p.m <= tile_rows ? p.n : round_up(half_of_l1 / p.k + 1, panel);
  for (int64_t j = 0; j < p.n; j += width) {
    for (int64_t i = 0; i < p.m;) {
      const Strip strip = next_strip(p.m - i);
      const Tiling<T> tiling{.rows = strip.rows,
                             .columns = lesser(width, p.n - j),
                             .depth = p.k,
                             .a = p.a.from(i),
                             .b = {p.b.data + j * p.k, panel},
                             .addend = addend.data ? addend.from(i, j) : addend,
                             .panel_stride = panel * p.k,
                             .c = p.c.from(i, j)};
      cover<operands>(tiling, strip.tile_height, TileSizes());
      i += strip.rows;
    }
  }
}

template <class T>
void packed_product(Operands given, const Product<T>& p, T* scratch) {
  [[maybe_unused]] const FlushDenormals flush;
  with_operands<T>(given, [&]<Operands operands>() {
    if constexpr (operands == Operands::exact) return multiply_by_panels<operands>(p);
    const int64_t depth = packed_depth(operands, p.k), most_rows = product_scratch_bytes / sizeof(T) / depth;
    for (int64_t i = 0; i < p.m; i += most_rows) {
      const int64_t rows = lesser(most_rows, p.m - i);
      pack_a<operands>(rows, p.k, p.a.from(i), Matrix<T>{scratch, depth});
      multiply_by_panels<operands, T>(
          {rows, p.n, depth, {scratch, depth}, p.b, p.c.from(i), p.bias, p.accumulate});
    }
  });
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
