#pragma once

#include "windows.hpp"

// How a convolution's loops call the kernels.
namespace xtape {

/// Threads divide rows in multiples of this, which is whole tiles of either height.
constexpr int64_t row_unit = 18;
/// Windows to a kernel call: enough to pay for packing the weights, while their pixels stay in L2.
constexpr int64_t block_windows = 14 * row_unit;

/// 0, step, 2 · step, ...
inline Offsets multiples(int64_t count, int64_t step) {
  Offsets offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets;
}

/// How a convolution's channels fall into groups.
struct Groups {
  Groups(const Convolution& convolution, int64_t all_out)
      : count(convolution.groups), in(convolution.windows.images.back() / count), out(all_out / count) {}

  /// Runs a product for each group, whose operands lie `a_step` and `c_step` after those of the one before.
  template <class T>
  void multiply(kernels::WindowProduct<T> p, int64_t a_step, int64_t c_step) const {
    if (depthwise()) {
      p.n = count;
      return float_loops<T>().channel_product(p);
    }
    for (int64_t group = 0; group < count; ++group) {
      float_loops<T>().window_product(p, static_cast<T*>(product_scratch()));
      p.a += a_step;
      p.b.data += p.n;
      p.c += c_step;
      if (p.bias) p.bias += p.n;
    }
  }
  /// One channel to a group: the groups then go side by side in the SIMD lanes.
  bool depthwise() const { return in == 1 && out == 1 && count > 1; }

  /// Windows to take at once. A depthwise product does so little with each number that it needs them in L1.
  int64_t block() const {
    constexpr int64_t cached_elements = 4096;
    return depthwise() ? std::clamp(cached_elements / count / row_unit * row_unit, row_unit, block_windows)
                       : block_windows;
  }

  template <class T>
  double nanoseconds(const Windows& windows) const {
    return (depthwise() ? 1 : count) *
           cost::product<T>(windows.count(), depthwise() ? count : out, windows.taps() * in);
  }

  int64_t count, in, out;
};

}  // namespace xtape
