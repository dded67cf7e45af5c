#pragma once

#include "tiles.hpp"
#include "zip.hpp"

// Packing: copying a product's operands into the order in which the tiles read them.
namespace xtape::kernels::XTAPE_SET {
namespace {

/// Lays b out as panels [depth, panel_width], padded with zeros to whole vectors.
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
      for (int64_t k = first; k < lesser(first + 4, depth); ++k) {
        __builtin_prefetch(b.at(k + rows_ahead) + j);
        padded.store(to + k * panel, io.load(b.at(k) + j));
      }
    });
  }
}

/// The same as pairs of bfloat16.
void pack_panels_of_pairs(int64_t depth, int64_t width, Matrix<const float> b, float* packed) {
  constexpr int64_t panel = panel_width<float>;
  const int64_t half = packed_depth(Operands::bfloat16, depth), whole_panels = width / panel * panel;
  if (whole_panels < width) __builtin_memset(packed + whole_panels * half, 0, half * panel * sizeof(float));
  const int64_t together = b.column_stride == 1 ? 16 : half;  // rows, so that reads run along memory
  for (int64_t k = 0; k < half; k += together) {
    for (int64_t j = 0; j < width; j += panel) {
      pair_up(depth, lesser(panel, width - j), b.from(0, j), {packed + j * half, panel}, k,
              lesser(k + together, half));
    }
  }
}

template <Operands operands, class T>
void pack_b(int64_t depth, int64_t width, Matrix<const T> b, T* packed) {
  if constexpr (operands == Operands::exact) {
    pack_panels(depth, width, b, packed);
  } else {
    pack_panels_of_pairs(depth, width, b, packed);
  }
}

/// Lays a out as contiguous rows.
template <Operands operands, class T>
void pack_a(int64_t rows, int64_t depth, Matrix<const T> a, Matrix<T> packed) {
  if constexpr (operands == Operands::exact) {
    copy<T>(rows, depth, packed, a);
  } else {
    pair_up(depth, rows, a.transposed(), packed.transposed(), 0, packed_depth(operands, depth));
  }
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
