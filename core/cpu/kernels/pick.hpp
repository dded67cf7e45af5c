#pragma once

#include "simd.hpp"

// Rows picked by index. The loops are plain enough for the compiler to vectorise.
namespace xtape::kernels::XTAPE_SET {
namespace {

template <class T>
void take_rows(const Picks& picks, const T* whole, T* __restrict part) {
  const auto [count, width, positions] = picks;
  for (int64_t i = 0; width == 1 && i < count; ++i) part[i] = whole[positions[i]];
  for (int64_t i = 0; width > 1 && i < count; ++i) {
    for (int64_t j = 0; j < width; ++j) part[i * width + j] = whole[positions[i] * width + j];
  }
}

template <class T>
void add_rows(const Picks& picks, const T* part, int64_t first, int64_t last, T* __restrict whole) {
  const auto [count, width, positions] = picks;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t row = positions[i];
    if (row < first || row >= last) continue;
    if (width == 1) whole[row] += part[i];
    for (int64_t j = 0; width > 1 && j < width; ++j) whole[row * width + j] += part[i * width + j];
  }
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
