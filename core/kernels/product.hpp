#pragma once

#include "zip.hpp"

// The matrix product. A block of b is packed into panels and stays in L2; six rows of a stay in L1 while
// the panels stream past them; a tile of c stays in registers.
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
/// A block of b is 256 KiB, half of the smallest L2 in common use.
template <class T>
constexpr int64_t block_depth = 1024 / sizeof(T);
constexpr int64_t block_width = 256;
/// Rows of a transposed `a` that are packed at once: a whole number of tiles and of cache lines.
constexpr int64_t strip_rows = 48;
static_assert((block_width + strip_rows) * 1024 <= product_scratch_bytes);

/// c = a · b + addend for one tile, whose last vector has `last` lanes. b is padded to whole vectors.
template <class T, int rows, int vectors>
[[gnu::noinline, gnu::flatten]] void tile(int64_t depth, const Matrix<const T>& a, const Matrix<const T>& b,
                                          const Matrix<T>& c, const Matrix<const T>& addend, int last) {
  const Whole<T, 1> whole;
  const int64_t a_row = a.row_stride, a_step = a.column_stride, b_step = b.row_stride;
  Vec<T> sums[rows][vectors];
#pragma GCC unroll 8
  for (int i = 0; i < rows; ++i) {
    __builtin_prefetch(c.at(i), 1);
#pragma GCC unroll 8
    for (int j = 0; j < vectors; ++j) sums[i][j] = 0;
  }
  const T *column = a.data, *row = b.data;
#pragma GCC unroll 2
  for (int64_t k = 0; k < depth; ++k, column += a_step, row += b_step) {
#pragma GCC unroll 8
    for (int i = 0; i < rows; ++i) {
      const Vec<T> factor = column[i * a_row];
#pragma GCC unroll 8
      for (int j = 0; j < vectors; ++j) sums[i][j] = sums[i][j] + factor * whole.load(row + j * lanes<T>);
    }
  }
  const Matrix<T> out = c;
  const Matrix<const T> extra = addend;
#pragma GCC unroll 8
  for (int i = 0; i < rows; ++i) {
#pragma GCC unroll 8
    for (int j = 0; j < vectors; ++j) {
      const Partial<T> io{j + 1 < vectors ? lanes<T> : last};
      if (extra.data) sums[i][j] = sums[i][j] + io.load(extra.at(i) + j * lanes<T>);
      io.store(out.at(i) + j * lanes<T>, sums[i][j]);
    }
  }
}

template <class T, int... i>
auto tile_of(int64_t rows, int64_t vectors, std::integer_sequence<int, i...>) {
  static constexpr decltype(&tile<T, 1, 1>) tiles[] = {
      tile<T, i / tile_vectors + 1, i % tile_vectors + 1>...};
  return tiles[(rows - 1) * tile_vectors + vectors - 1];
}

/// Lays a block of b out as panels [depth, panel_width], padded with zeros.
template <class T>
void pack_panels(int64_t depth, int64_t width, Matrix<const T> b, T* packed) {
  constexpr int64_t panel = panel_width<T>;
  const int64_t whole = b.column_stride == 1 ? width / panel * panel : 0;
  // Eight rows at a time, so that reads run along rows and writes fill whole lines.
  for (int64_t first = 0; first < depth; first += 8) {
    for (int64_t j = 0; j < whole; j += panel) {
      for (int64_t k = first; k < lesser(first + 8, depth); ++k) {
        __builtin_memcpy(packed + j * depth + k * panel, b.at(k) + j, panel * sizeof(T));
      }
    }
  }
  for (int64_t j = whole; j < width; j += panel) {
    if (width - j < panel) __builtin_memset(packed + j * depth, 0, depth * panel * sizeof(T));
    copy<T>(depth, lesser(panel, width - j), {packed + j * depth, panel}, b.from(0, j));
  }
}

/// Lays `strip_rows` rows of a transposed `a` out as panels [depth, tile_rows].
template <class T>
void pack_strip(int64_t rows, int64_t depth, Matrix<const T> a, T* packed) {
  const int64_t whole = rows / tile_rows * tile_rows;
  for (int64_t k = 0; k < depth; ++k) {
    const T* column = a.at(0, k);
    for (int64_t i = 0; i < whole; i += tile_rows) {
      __builtin_memcpy(packed + i * depth + k * tile_rows, column + i, tile_rows * sizeof(T));
    }
  }
  if (whole < rows)
    copy<T>(depth, rows - whole, {packed + whole * depth, tile_rows}, a.from(whole).transposed());
}

/// A product no deeper than `block_depth` and no wider than `block_width`.
template <class T>
void block_product(const Product<T>& p, T* scratch) {
  constexpr int64_t panel = panel_width<T>, l1_bytes = 24 * 1024, size = sizeof(T);
  // Packing pays only where an operand is used often and does not sit in L1 as it is.
  const bool b_in_place = p.b.column_stride == 1 && p.n % lanes<T> == 0 &&
                          (p.m <= tile_rows || p.k * p.b.row_stride * size <= l1_bytes);
  const bool a_in_place =
      p.a.row_stride != 1 || p.n <= panel || p.k * p.a.column_stride * size <= 2 * l1_bytes;
  T* const strip = scratch + block_depth<T> * block_width;
  if (!b_in_place) pack_panels(p.k, p.n, p.b, scratch);

  for (int64_t i = 0; i < p.m; i += tile_rows) {
    if (!a_in_place && i % strip_rows == 0) pack_strip(lesser(strip_rows, p.m - i), p.k, p.a.from(i), strip);
    const Matrix<const T> a =
        a_in_place ? p.a.from(i) : Matrix<const T>{strip + i % strip_rows * p.k, 1, tile_rows};
    for (int64_t j = 0; j < p.n; j += panel) {
      const int64_t width = lesser(panel, p.n - j), vectors = (width + lanes<T> - 1) / lanes<T>;
      const Matrix<const T> b = b_in_place ? p.b.from(0, j) : Matrix<const T>{scratch + j * p.k, panel};
      const Matrix<T> c = p.c.from(i, j);
      const Matrix<const T> addend = p.accumulate ? c : Matrix<const T>{p.bias ? p.bias + j : nullptr, 0};
      tile_of<T>(lesser(tile_rows, p.m - i), vectors,
                 std::make_integer_sequence<int, tile_rows * tile_vectors>())(
          p.k, a, b, c, addend, width - (vectors - 1) * lanes<T>);
    }
  }
}

/// For a few rows or columns, dot products cost less than transposing b.
template <class T>
[[gnu::flatten]] void dot_products(const Product<T>& p) {
  for (int64_t j = 0; j < p.n; ++j) {
    for (int64_t i = 0; i < p.m; ++i) {
      const T *row = p.a.at(i), *column = p.b.at(0, j);
      const T dot =
          row_sum<T, 4>(p.k, [&](int64_t k, auto io) { return io.load(row + k) * io.load(column + k); });
      T& out = p.c.at(i)[j];
      out = dot + (p.accumulate ? out : p.bias ? p.bias[j] : 0);
    }
  }
}

template <class T>
[[gnu::noinline]] void multiply(const Product<T>& p, T* scratch) {
  const bool thin = lesser(p.m, p.n) <= thin_product && p.a.column_stride == 1 && p.b.row_stride == 1;
  if (thin || p.k == 0) return dot_products(p);
  const int64_t blocks = (p.k + block_depth<T> - 1) / block_depth<T>;
  const int64_t depth = blocks == 1 ? p.k : round_up((p.k + blocks - 1) / blocks, 16);
  for (int64_t j = 0; j < p.n; j += block_width) {
    for (int64_t k = 0; k < p.k; k += depth) {
      block_product<T>({p.m, lesser(block_width, p.n - j), lesser(depth, p.k - k), p.a.from(0, k),
                        p.b.from(k, j), p.c.from(0, j), p.bias ? p.bias + j : nullptr, p.accumulate || k > 0},
                       scratch);
    }
  }
}

template <class T>
void product(const Product<T>& p, T* scratch) {
  [[maybe_unused]] const FlushDenormals flush;
  multiply(p, scratch);
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
