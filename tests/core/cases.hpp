#pragma once

#include <random>

#include "testing.hpp"

namespace xtape::testing {

constexpr DType f32 = DType::float32, f64 = DType::float64, i64 = DType::int64;

inline Tensor leaf(double value) { return full({}, value, f64).requires_grad(true); }

/// Runs the body once on each instruction set that this processor has.
inline void on_every_instruction_set(const std::function<void()>& body) {
  struct Restore {
    ~Restore() { set_instruction_set(instruction_sets().front()); }
  } const restore;
  for (const std::string& name : instruction_sets()) {
    INFO("instruction set " << name);
    set_instruction_set(name);
    body();
  }
}

using Function = std::function<Tensor(const std::vector<Tensor>&)>;

/// The value of a function and the gradients of an uneven sum of it, on a tape with the given options.
inline std::vector<Tensor> value_and_gradients(const Function& function, const std::vector<Tensor>& given,
                                               DType dtype, TapeOptions options = {}) {
  std::vector<Tensor> inputs, results;
  for (const Tensor& x : given) inputs.push_back(x.to(dtype).clone().requires_grad(true));
  manual_seed(7);
  Tape tape(options);
  const Tensor y = function(inputs);
  tape.backward(y, (0.5 + rand(y.shape())).to(y.dtype()));
  results.push_back(y);
  for (const Tensor& x : inputs) results.push_back(x.grad().defined() ? x.grad() : zeros(x.shape(), dtype));
  return results;
}

inline void check_all_near(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                           double tolerance) {
  for (size_t i = 0; i < expected.size(); ++i) {
    INFO((i == 0 ? "the value" : "gradient " + std::to_string(i - 1)));
    CHECK(near(actual[i], expected[i], tolerance));
  }
}

/// Seeded sizes, some of them 0 or 1.
class Sizes {
 public:
  explicit Sizes(uint64_t seed) : engine_(seed) { manual_seed(seed); }
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  /// The last axis is long enough to leave a tail after whole SIMD vectors.
  Shape shape(int64_t least_rank = 0, int64_t least_extent = 0) {
    Shape shape;
    for (int64_t axes = between(least_rank, 3); axes > 0; --axes) {
      shape.push_back(between(0, 11) == 0 ? least_extent : between(1, axes == 1 ? 19 : 3));
    }
    return shape;
  }
  /// A shape that broadcasts to the given one.
  Shape narrowed(const Shape& full) {
    Shape shape(full.begin() + between(0, full.size()) / 2, full.end());
    for (int axis = -shape.size(); axis < 0; ++axis) shape[axis] = between(0, 2) == 0 ? 1 : shape[axis];
    return shape;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace xtape::testing
