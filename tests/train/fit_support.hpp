#pragma once

#include <xtape/fit.hpp>
#include <xtape/network.hpp>
#include <xtape/sgd_and_adam.hpp>

#include "testing.hpp"

namespace xtape::testing {

/// A small regression, the same each time it is made.
struct Exercise {
  explicit Exercise(const std::string& net = "linear(8); feed_forward(16, dropout=0.2); linear()",
                    DType dtype = DType::float32)
      : x((manual_seed(1), randn({50, 3}, dtype))),
        y(sin(sum(x, 1, true))),
        valid_x(randn({21, 3}, dtype)),
        valid_y(sin(sum(valid_x, 1, true))),
        network(net, {{-1, 3}, {-1, 1}, dtype}),
        optimizer(network.parameters(), {.lr = 1e-2}) {}

  FitStatus run(FitOptions options) {
    options.valid = {valid_x, valid_y};
    return fit(network, {x, y}, optimizer, options);
  }

  Tensor x, y, valid_x, valid_y;
  Network network;
  Adam optimizer;
};

/// Losses whose batches do not weigh what their rows do, on logits [B, 2] and classes that may be ignored.
inline std::vector<Loss> uneven_losses() {
  const auto weighted = [](const Tensor& logits, const Tensor& y) {
    return cross_entropy(logits, y, {.weight = floats({1, 9}, {2}, logits.dtype()), .label_smoothing = 0.1});
  };
  const auto hinge = [](const Tensor& logits, const Tensor& y) {
    return mean(relu(1 - sum(logits, 1) * where(equal(y, 1), 1, y * 0 - 1).to(logits.dtype())));
  };
  const auto mixed = [=](const Tensor& logits, const Tensor& y) {
    return 0.5 * weighted(logits, y) + 2 * cross_entropy(logits, y) + hinge(logits, y);
  };
  const auto total = [](const Tensor& logits, const Tensor&) { return summed(sum(logits * logits)); };
  const auto per_row = [=](const Tensor& logits, const Tensor& y) { return total(logits, y) / y.size(); };
  return {cross_entropy, weighted, hinge, mixed, total, per_row};
}

/// Fifty rows, of which five are of class 1 and four are ignored.
struct RareClass {
  RareClass() : x((manual_seed(2), randn({50, 3}, DType::float64))) {
    std::vector<int64_t> classes(50);
    std::fill_n(classes.begin() + 3, 5, 1);
    std::fill_n(classes.begin() + 20, 4, -100);
    y = Tensor(classes, {50});
  }
  Tensor x, y;
  Network network{"linear(2)", {.input = {-1, 3}, .dtype = DType::float64}};
};

inline bool same_state(const State& a, const State& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const auto& p, const auto& q) {
    return p.first == q.first && same_bits(p.second, q.second);
  });
}

inline std::function<bool()> stop_after(int steps) {
  return [steps]() mutable { return --steps == 0; };
}

}  // namespace xtape::testing
