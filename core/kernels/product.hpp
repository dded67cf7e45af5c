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
/// Rows of a that are taken at once: a whole number of tiles and of cache lines.
constexpr int64_t strip_rows = 96;
static_assert(block_width * 1024 + strip_rows * (1024 + 64) <= product_scratch_bytes);

/// Part of a product, c = a · b + addend, that tiles of one size cover. b is padded to whole vectors.
template <class T>
struct Tiling {
  int64_t rows, columns, depth;
  Matrix<const T> a, b, addend;
  int64_t panel_stride;  // from one panel of b to the next
  Matrix<T> c;
};

/// The inner loop. The tile's last vector has `last` lanes.
template <class T, int rows, int vectors>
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
      const Vec<T> factor = column[i * a.row_stride];
#pragma GCC unroll 8
      for (int j = 0; j < vectors; ++j)
        sums[i][j] = sums[i][j] + factor * Whole<T, 1>().load(row + j * lanes<T>);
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

template <class T, int rows, int vectors>
[[gnu::noinline, gnu::flatten]] void tiles(const Tiling<T>& tiling) {
  const Tiling<T> t = tiling;  // a copy that stores cannot alias
  const int last = t.columns - (t.columns - 1) / lanes<T> * lanes<T>;
  for (int64_t i = 0; i < t.rows; i += rows) {
    Matrix<const T> b = t.b;
    for (int64_t j = 0; j < t.columns; j += vectors * lanes<T>, b.data += t.panel_stride) {
      const Matrix<const T> addend{t.addend.data ? t.addend.at(i) + j : nullptr, t.addend.row_stride};
      tile<T, rows, vectors>(t.depth, t.a.from(i), b, addend, {t.c.at(i) + j, t.c.row_stride}, last);
    }
  }
}

/// Covers `t.rows` rows, in tiles of the given height: whole panels first, then what is left at the side.
template <class T, int... i>
void cover(Tiling<T> t, int64_t height, std::integer_sequence<int, i...>) {
  static constexpr void (*by_size[])(const Tiling<T>&) = {
      tiles<T, i / tile_vectors + 1, i % tile_vectors + 1>...};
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

/// Lays a block of b out as panels [depth, panel_width], padded with zeros to whole vectors.
template <class T>
void pack_panels(int64_t depth, int64_t width, Matrix<const T> b, T* packed) {
  constexpr int64_t panel = panel_width<T>;
  if (b.column_stride != 1) {
    for (int64_t j = 0; j < width; j += panel) {
      if (width - j < panel) __builtin_memset(packed + j * depth, 0, depth * panel * sizeof(T));
      copy<T>(depth, lesser(panel, width - j), {packed + j * depth, panel}, b.from(0, j));
    }
    return;
  }
  // Four rows at a time, so that reads run along rows and writes fill whole lines.
  for (int64_t first = 0; first < depth; first += 4) {
    each_vector<T, tile_vectors>(width, [&](int64_t j, auto io) {
      const Whole<T, sizeof(typename decltype(io)::V) / sizeof(Batch<T>)> padded;
      T* const to = packed + (j - j % panel) * depth + j % panel;
      for (int64_t k = first; k < lesser(first + 4, depth); ++k)
        padded.store(to + k * panel, io.load(b.at(k) + j));
    });
  }
}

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

/// A product no deeper than `block_depth` and no wider than `block_width`. The scratch memory holds a packed
/// block of b, and after it a packed strip of a.
template <class T>
void block_product(const Product<T>& p, T* scratch) {
  constexpr int64_t panel = panel_width<T>, element_bytes = sizeof(T), line_bytes = 64;
  constexpr int64_t l1_bytes = 24 * 1024;  // of the usual 32 KiB, leaving room for the other operands
  // Packing pays only where an operand is used often and does not sit in L1 as it is.
  const bool b_is_whole_vectors = p.b.column_stride == 1 && p.n % lanes<T> == 0;
  const bool b_in_place =
      b_is_whole_vectors && (p.m <= tile_rows || p.k * p.b.row_stride * element_bytes <= l1_bytes);
  const bool a_is_transposed = p.a.row_stride == 1;
  const bool a_in_place =
      !a_is_transposed || p.n <= panel || p.k * p.a.column_stride * element_bytes <= 2 * l1_bytes;

  if (!b_in_place) pack_panels(p.k, p.n, p.b, scratch);
  const Matrix<const T> b = b_in_place ? p.b : Matrix<const T>{scratch, panel};
  const int64_t panel_stride = b_in_place ? panel : panel * p.k;
  const Matrix<const T> addend = p.accumulate ? p.c : Matrix<const T>{p.bias, 0};

  for (int64_t first = 0; first < p.m;) {
    const Strip strip = next_strip(p.m - first);
    Matrix<const T> a = p.a.from(first);
    if (!a_in_place) {
      // A spare cache line after each row keeps the rows from falling on the same few cache sets.
      const Matrix<T> packed{scratch + block_depth<T> * block_width,
                             block_depth<T> + line_bytes / element_bytes};
      copy<T>(strip.rows, p.k, packed, a);
      a = packed;
    }
    cover<T>({strip.rows, p.n, p.k, a, b, addend.data ? addend.from(first) : addend, panel_stride,
              p.c.from(first)},
             strip.tile_height, std::make_integer_sequence<int, tile_rows * tile_vectors>());
    first += strip.rows;
  }
}

/// For a few rows, dot products cost less than transposing b. Four columns are taken side by side.
template <class T>
[[gnu::flatten]] void dot_products(int64_t few, int64_t many, int64_t depth, Matrix<const T> a,
                                   Matrix<const T> b, Matrix<const T> addend, Matrix<T> c) {
  constexpr int together = 4;
  for (int64_t first = 0; first < many; first += together) {
    for (int64_t i = 0; i < few; ++i) {
      Vec<T> sums[together] = {0, 0, 0, 0};
      each_vector<T>(depth, [&](int64_t k, auto io) {
        const Vec<T> factor = io.load(a.at(i) + k);
#pragma GCC unroll 4
        for (int j = 0; j < together; ++j)
          sums[j] = sums[j] + factor * io.load(b.at(0, lesser(first + j, many - 1)) + k);
      });
#pragma GCC unroll 4
      for (int j = 0; j < together; ++j) {
        if (first + j == many) break;
        const T dot = across_lanes(Register<T>(sums[j].part[0]), [](auto x, auto y) { return x + y; });
        *c.at(i, first + j) = addend.data ? dot + *addend.at(i, first + j) : dot;
      }
    }
  }
}

template <class T>
[[gnu::noinline]] void thin_multiply(const Product<T>& p) {
  constexpr int64_t run = 4096;  // keeps rounding errors small on long rows
  for (int64_t k = 0; k == 0 || k < p.k; k += run) {
    const Matrix<const T> a = p.a.from(0, k), b = p.b.from(k),
                          addend = p.accumulate || k > 0 ? p.c : Matrix<const T>{p.bias, 0};
    const bool few_rows = p.m <= p.n;
    dot_products<T>(lesser(p.m, p.n), few_rows ? p.n : p.m, lesser(run, p.k - k),
                    few_rows ? a : b.transposed(), few_rows ? b : a.transposed(),
                    few_rows ? addend : addend.transposed(), few_rows ? p.c : p.c.transposed());
  }
}

template <class T>
[[gnu::noinline]] void multiply(const Product<T>& p, T* scratch) {
  const bool thin = lesser(p.m, p.n) <= thin_product && p.a.column_stride == 1 && p.b.row_stride == 1;
  if (thin || p.k == 0) return thin_multiply(p);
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
