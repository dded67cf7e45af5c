#pragma once

#include "simd.hpp"

// The passes of batch and group normalisation over blocks of rows.
namespace xtape::kernels::XTAPE_SET {
namespace {

template <class T>
[[gnu::flatten]] void column_products(const Centered<T>& block, T* out) {
  const Centered<T> c = block;  // a copy that stores cannot alias
  for (int64_t j = 0; j < c.width; ++j) out[j] = 0;
  for (int64_t row = 0; row < c.rows * c.width; row += c.width) {
    each_vector<T>(c.width, [&](int64_t j, auto io) {
      const Vec<T> centered = io.load(c.x + row + j) - io.load(c.mean + j);
      io.store(out + j, io.load(out + j) + centered * (c.g ? io.load(c.g + row + j) : centered));
    });
  }
}

template <class T>
[[gnu::flatten]] void column_affine(const Centered<T>& block, const T* scale, const T* shift,
                                    const T* g_scale, T* out) {
  const Centered<T> c = block;
  for (int64_t row = 0; row < c.rows * c.width; row += c.width) {
    each_vector<T>(c.width, [&](int64_t j, auto io) {
      const Vec<T> affine =
          (io.load(c.x + row + j) - io.load(c.mean + j)) * io.load(scale + j) + io.load(shift + j);
      io.store(out + row + j, c.g ? affine + io.load(c.g + row + j) * io.load(g_scale + j) : affine);
    });
  }
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
