#pragma once

#include "product.hpp"

// Convolution and pooling. The windows are never copied out: tables of offsets lead into the image itself.
namespace xtape::kernels::XTAPE_SET {
namespace {

/// Narrow tiles are taller, since the multipliers need eight independent sums to stay busy.
constexpr int window_tile_rows(int vectors) { return vectors == 1 ? 9 : tile_rows; }

/// Covers one panel of b with tiles of c. A last tile that lacks rows repeats one, and does not store it.
/// With `per_channel`, each lane has its own element of a, and b is not padded to whole vectors.
template <class T, int rows, int vectors, bool per_channel = false>
[[gnu::noinline, gnu::flatten]] void window_tiles(const WindowProduct<T>& product) {
  const WindowProduct<T> p = product;  // a copy that stores cannot alias
  const int last = p.n - (vectors - 1) * lanes<T>;
  const auto tile = [&](int64_t first, int real_rows, int last_lanes) {
    const T* a[rows];
    Vec<T> sums[rows][vectors];
#pragma GCC unroll 9
    for (int i = 0; i < rows; ++i) {
      a[i] = p.a + p.a_rows[first + lesser(i, real_rows - 1)];
      __asm__("" : "+r"(a[i]));  // or the compiler adds p.a anew at every step
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) sums[i][j] = 0;
    }
    const T* b = p.b.data;
#pragma GCC unroll 1
    for (const int64_t* column = p.a_columns; column != p.a_columns + p.k; ++column, b += p.b.row_stride) {
      const Partial<T> io{per_channel ? last_lanes : lanes<T>};
#pragma GCC unroll 9
      for (int i = 0; i < rows; ++i) {
        const Vec<T> factor = per_channel ? io.load(a[i] + *column) : Vec<T>(a[i][*column]);
#pragma GCC unroll 4
        for (int j = 0; j < vectors; ++j) sums[i][j] = sums[i][j] + factor * io.load(b + j * lanes<T>);
      }
    }
#pragma GCC unroll 9
    for (int i = 0; i < rows; ++i) {
      if (i == real_rows) break;
      T* const c = p.c + p.c_rows[first + i];
      const T* const addend = p.accumulate ? c : p.bias;
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) {
        const Partial<T> io{j + 1 < vectors ? lanes<T> : last_lanes};
        io.store(c + j * lanes<T>, addend ? sums[i][j] + io.load(addend + j * lanes<T>) : sums[i][j]);
      }
    }
  };
  int64_t first = 0;
  // Whole tiles get a copy with few tests in it.
  for (; last == lanes<T> && first + rows <= p.m; first += rows) tile(first, rows, lanes<T>);
  for (; first < p.m; first += rows) tile(first, lesser(rows, p.m - first), last);
}

template <class T, int... i>
void window_panel(const WindowProduct<T>& p, std::integer_sequence<int, i...>) {
  static constexpr void (*by_width[])(const WindowProduct<T>&) = {
      window_tiles<T, window_tile_rows(i + 1), i + 1>...};
  by_width[(p.n - 1) / lanes<T>](p);
}

/// A panel of b stays in L1 while all the rows of a stream past it.
template <class T>
void window_product(const WindowProduct<T>& p, T* scratch) {
  [[maybe_unused]] const FlushDenormals flush;
  constexpr int64_t panel = panel_width<T>, panel_bytes = 16 * 1024;
  constexpr int64_t most_depth = lesser(panel_bytes / (panel * sizeof(T)), block_depth<T>);
  static_assert(most_depth * block_width * sizeof(T) <= product_scratch_bytes);
  const int64_t blocks = (p.k + most_depth - 1) / most_depth, depth = (p.k + blocks - 1) / blocks;
  const bool b_in_place = p.b.column_stride == 1 && p.n % lanes<T> == 0 &&
                          depth * p.b.row_stride * int64_t{sizeof(T)} <= panel_bytes;
  for (int64_t k = 0; k < p.k; k += depth) {
    WindowProduct<T> part = p;
    part.k = lesser(depth, p.k - k);
    part.a_columns += k;
    part.accumulate = p.accumulate || k > 0;
    for (int64_t j = 0; j < p.n; j += panel) {
      if (!b_in_place && j % block_width == 0)
        pack_panels(part.k, lesser(block_width, p.n - j), p.b.from(k, j), scratch);
      part.b = b_in_place ? p.b.from(k, j) : Matrix<const T>{scratch + j % block_width * part.k, panel};
      part.n = lesser(panel, p.n - j);
      part.c = p.c + j;
      if (p.bias) part.bias = p.bias + j;
      window_panel(part, std::make_integer_sequence<int, tile_vectors>());
    }
  }
}

template <class T>
void channel_product(const WindowProduct<T>& p) {
  [[maybe_unused]] const FlushDenormals flush;
  WindowProduct<T> part = p;
  for (int64_t j = 0; j < p.n; j += lanes<T>) {
    part.n = lesser(lanes<T>, p.n - j);
    part.a = p.a + j;
    part.b = p.b.from(0, j);
    part.c = p.c + j;
    if (p.bias) part.bias = p.bias + j;
    window_tiles<T, window_tile_rows(1), 1, true>(part);
  }
}

template <class T>
[[gnu::flatten]] void window_maxima(const WindowMaxima<T>& maxima) {
  const WindowMaxima<T> p = maxima;
  using R = Register<T>;
  for (int64_t i = 0; i < p.windows; ++i) {
    each_vector<T>(p.channels, [&](int64_t j, auto io) {
      const T* const window = p.x + p.starts[i] + j;
      Vec<T> best = io.load(window), winner = 0, tap = 0;
      for (int64_t k = 1; k < p.taps; ++k) {
        const Vec<T> next = io.load(window + p.tap_offsets[k]);
        // The next tap wins if it is larger or NaN, unless a NaN has won already.
        const auto choose = [](R old, R now, R kept, R taken) {
          return ((now <= old) | (old != old)) ? kept : taken;  // NOLINT(misc-redundant-expression)
        };
        tap = tap + 1;
        winner = Vec<T>::apply(choose, best, next, winner, tap);
        best = Vec<T>::apply(choose, best, next, best, next);
      }
      io.store(p.maxima + i * p.channels + j, best);
      if (p.winners) io.store(p.winners + i * p.channels + j, winner);
    });
  }
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
