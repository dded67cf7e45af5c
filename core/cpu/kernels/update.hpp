#pragma once

#include "functions.hpp"

// The optimizers' steps.
namespace xtape::kernels::XTAPE_SET {
namespace {

template <class T>
[[gnu::flatten]] void blend(int64_t count, T kept, T* x, T added, const T* y) {
  [[maybe_unused]] const FlushDenormals flush;
  each_vector<T, 2>(
      count, [&](int64_t i, auto io) { io.store(x + i, io.load(x + i) * kept + io.load(y + i) * added); });
}

template <class T>
[[gnu::flatten]] void sgd(const SgdConstants<T>& constants, int64_t count, T* parameter, const T* g,
                          T* velocity) {
  [[maybe_unused]] const FlushDenormals flush;
  const SgdConstants<T> c = constants;
  each_vector<T>(count, [&](int64_t i, auto io) {
    const auto weight = io.load(parameter + i);
    auto direction = io.load(g + i) * c.gradient_scale + weight * c.weight_decay;
    if (velocity) {
      const auto speed = io.load(velocity + i) * c.momentum + direction;
      io.store(velocity + i, speed);
      direction = c.nesterov ? direction + speed * c.momentum : speed;
    }
    io.store(parameter + i, weight - direction * c.lr);
  });
}

template <class T>
[[gnu::flatten]] void adam(const AdamConstants<T>& constants, int64_t count, T* parameter, const T* g,
                           T* first, T* second) {
  [[maybe_unused]] const FlushDenormals flush;
  const AdamConstants<T> c = constants;
  each_vector<T>(count, [&](int64_t i, auto io) {
    const auto weight = io.load(parameter + i),
               raw = io.load(g + i) * c.gradient_scale + weight * c.weight_decay;
    // An overflowing square would freeze the weight for good. The term with 0 keeps an infinity visible.
    constexpr double most = sizeof(T) == 4 ? 0x1p63 : 0x1p511;
    const auto gradient = bounded(raw, -most, most);
    const auto mean = io.load(first + i) * c.beta1 + raw * 0.0 + gradient * c.new_share1;
    const auto square = io.load(second + i) * c.beta2 + gradient * c.new_share2 * gradient;
    io.store(first + i, mean);
    io.store(second + i, square);
    io.store(parameter + i, weight * c.shrink - mean * c.step_size / (sqrt(square) * c.correction2 + c.eps));
  });
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
