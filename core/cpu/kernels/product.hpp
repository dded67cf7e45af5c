#pragma once

#include "panels.hpp"

// The matrix product. A block of b is packed into panels and stays in L2; six rows of a stay in L1 while
// the panels stream past them; a tile of c stays in registers.
namespace xtape::kernels::XTAPE_SET {
namespace {

/// A block of b is 256 KiB, half of the smallest L2 in common use.
template <class T>
constexpr int64_t block_depth = 1024 / sizeof(T);
static_assert(block_width * 1024 + strip_rows * (1024 + 64) <= product_scratch_bytes);

/// A product that, once packed, is no deeper than `block_depth` and no wider than `block_width`. The scratch
/// memory holds a packed block of b, and after it a packed strip of a.
template <Operands operands, class T>
void block_product(const Product<T>& p, T* scratch) {
  constexpr int64_t panel = panel_width<T>, element_bytes = sizeof(T), line_bytes = 64;
  constexpr int64_t l1_bytes = 24 * 1024;  // of the usual 32 KiB, leaving room for the other operands
  // Unless it also rounds, packing pays only where an operand is used often and does not sit in L1 as it is.
  constexpr bool exact = operands == Operands::exact;
  const bool b_is_whole_vectors = p.b.column_stride == 1 && p.n % lanes<T> == 0;
  const bool b_in_place =
      exact && b_is_whole_vectors && (p.m <= tile_rows || p.k * p.b.row_stride * element_bytes <= l1_bytes);
  const bool a_is_transposed = p.a.row_stride == 1;
  const bool a_is_handy =
      !a_is_transposed || p.n <= panel || p.k * p.a.column_stride * element_bytes <= 2 * l1_bytes;
  const bool a_in_place = p.a_is_packed || (exact && a_is_handy);

  if (!b_in_place) pack_b<operands>(p.k, p.n, p.b, scratch);
  const Matrix<const T> b = b_in_place ? p.b : Matrix<const T>{scratch, panel};
  const int64_t depth = packed_depth(operands, p.k), panel_stride = b_in_place ? panel : panel * depth;
  const Matrix<const T> addend = p.accumulate ? p.c : Matrix<const T>{p.bias, 0};

  for (int64_t first = 0; first < p.m;) {
    const Strip strip = next_strip(p.m - first);
    Matrix<const T> a = p.a.from(first);
    if (!a_in_place) {
      // A spare cache line after each row keeps the rows from falling on the same few cache sets.
      const Matrix<T> packed{scratch + block_depth<T> * block_width,
                             block_depth<T> + line_bytes / element_bytes};
      pack_a<operands>(strip.rows, p.k, a, packed);
      a = packed;
    }
    const Matrix<const T> own_addend = addend.data ? addend.from(first) : addend;
    const Tiling<T> tiling{strip.rows, p.n, depth, a, b, own_addend, panel_stride, p.c.from(first)};
    cover<operands>(tiling, strip.tile_height, TileSizes());
    first += strip.rows;
  }
}

/// For a few rows, dot products cost less than transposing b. Four columns are taken side by side.
template <bool rounds, class T>
[[gnu::flatten]] void dot_products(int64_t few, int64_t many, int64_t depth, Matrix<const T> a,
                                   Matrix<const T> b, Matrix<const T> addend, Matrix<T> c) {
  constexpr int together = 4;
  const auto load = [](auto io, const T* from) {
    if constexpr (rounds) return rounded_to_bfloat16(io.load(from));
    return io.load(from);
  };
  for (int64_t first = 0; first < many; first += together) {
    for (int64_t i = 0; i < few; ++i) {
      Vec<T> sums[together] = {0, 0, 0, 0};
      each_vector<T>(depth, [&](int64_t k, auto io) {
        const Vec<T> factor = load(io, a.at(i) + k);
#pragma GCC unroll 4
        for (int j = 0; j < together; ++j)
          sums[j] = sums[j] + factor * load(io, b.at(0, lesser(first + j, many - 1)) + k);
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

template <bool rounds, class T>
[[gnu::noinline]] void thin_multiply(const Product<T>& p) {
  constexpr int64_t run = 4096;  // keeps rounding errors small on long rows
  for (int64_t k = 0; k == 0 || k < p.k; k += run) {
    const Matrix<const T> a = p.a.from(0, k), b = p.b.from(k),
                          addend = p.accumulate || k > 0 ? p.c : Matrix<const T>{p.bias, 0};
    const bool few_rows = p.m <= p.n;
    dot_products<rounds, T>(lesser(p.m, p.n), few_rows ? p.n : p.m, lesser(run, p.k - k),
                            few_rows ? a : b.transposed(), few_rows ? b : a.transposed(),
                            few_rows ? addend : addend.transposed(), few_rows ? p.c : p.c.transposed());
  }
}

/// The depth of each of the fewest equal blocks.
template <class T>
int64_t depth_of_blocks(Operands operands, int64_t k) {
  const int64_t blocks = (packed_depth(operands, k) + block_depth<T> - 1) / block_depth<T>;
  return blocks <= 1 ? k : round_up((k + blocks - 1) / blocks, 16);
}

template <Operands operands, class T>
[[gnu::noinline]] void multiply_by_blocks(const Product<T>& p, T* scratch) {
  const bool thin = lesser(p.m, p.n) <= thin_product && p.a.column_stride == 1 && p.b.row_stride == 1;
  if (thin || p.k == 0) return thin_multiply<operands != Operands::exact>(p);
  const int64_t depth = depth_of_blocks<T>(operands, p.k);
  for (int64_t j = 0; j < p.n; j += block_width) {
    for (int64_t k = 0; k < p.k; k += depth) {
      const Product<T> block{.m = p.m,
                             .n = lesser(block_width, p.n - j),
                             .k = lesser(depth, p.k - k),
                             .a = p.a.from(0, p.a_is_packed ? packed_depth(operands, k) : k),
                             .b = p.b.from(k, j),
                             .c = p.c.from(0, j),
                             .bias = p.bias ? p.bias + j : nullptr,
                             .accumulate = p.accumulate || k > 0,
                             .a_is_packed = p.a_is_packed};
      block_product<operands>(block, scratch);
    }
  }
}

template <class T>
void pack_rows(Operands given, int64_t rows, int64_t depth, Matrix<const T> a, Matrix<T> packed) {
  with_operands<T>(given, [&]<Operands operands>() {
    const int64_t block = depth_of_blocks<T>(operands, depth);
    for (int64_t i = 0; i < rows; i += strip_rows) {
      for (int64_t k = 0; k < depth; k += block) {
        pack_a<operands>(lesser(strip_rows, rows - i), lesser(block, depth - k), a.from(i, k),
                         packed.from(i, packed_depth(operands, k)));
      }
    }
  });
}

/// For a caller that has its own FlushDenormals.
template <class T>
void multiply(Operands given, const Product<T>& p, T* scratch) {
  with_operands<T>(given, [&]<Operands operands>() { multiply_by_blocks<operands>(p, scratch); });
}

template <class T>
void product(Operands operands, const Product<T>& p, T* scratch) {
  [[maybe_unused]] const FlushDenormals flush;
  multiply(operands, p, scratch);
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
