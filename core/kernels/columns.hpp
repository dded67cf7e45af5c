#pragma once

#include "simd.hpp"

// Batch norm's passes over blocks of rows. The loops are plain enough for the compiler to vectorise.
namespace xtape::kernels::XTAPE_SET {
namespace {

template <class T>
void column_products(const Centered<T>& c, T* __restrict out) {
  for (int64_t j = 0; j < c.width; ++j) out[j] = 0;
  for (int64_t row = 0; row < c.rows * c.width; row += c.width) {
    for (int64_t j = 0; j < c.width; ++j) {
      const T centered = c.x[row + j] - c.mean[j];
      out[j] += centered * (c.g ? c.g[row + j] : centered);
    }
  }
}

template <class T>
void column_affine(const Centered<T>& c, const T* scale, const T* shift, const T* g_scale,
                   T* __restrict out) {
  for (int64_t row = 0; row < c.rows * c.width; row += c.width) {
    for (int64_t j = 0; j < c.width; ++j) {
      const T affine = (c.x[row + j] - c.mean[j]) * scale[j] + shift[j];
      out[row + j] = c.g ? affine + c.g[row + j] * g_scale[j] : affine;
    }
  }
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
