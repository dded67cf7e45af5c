#pragma once

#include <xtape/tensor.hpp>

namespace xtape {

/// The whole state of a thread's generator. Each random operation takes it as its key and adds one to
/// `draws`, so a value depends only on the seed, on the calls before it and on its own index.
struct GeneratorState {
  uint64_t seed = 0;
  uint64_t draws = 0;
  bool operator==(const GeneratorState&) const = default;
};

/// These three concern the calling thread only.
void manual_seed(uint64_t seed);
GeneratorState generator_state();
void set_generator_state(GeneratorState state);

/// Puts this thread's generator back as it was, at the end of a scope.
struct KeepGenerator {
  GeneratorState state = generator_state();
  ~KeepGenerator() { set_generator_state(state); }
};

/// Uniform on [0, 1).
Tensor rand(const Shape& shape, DType dtype = DType::float32);
Tensor randn(const Shape& shape, DType dtype = DType::float32);
/// int64, from `low` up to but excluding `high`.
Tensor randint(int64_t low, int64_t high, const Shape& shape);
/// The int64 numbers below `count`, shuffled.
Tensor randperm(int64_t count);
/// int64 [..., count]: positions drawn in proportion to the weights along the last axis.
Tensor multinomial(const Tensor& weights, int64_t count = 1, bool replacement = false);

}  // namespace xtape
