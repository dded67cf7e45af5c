#pragma once

#include <xtape/fit.hpp>
#include <xtape/network.hpp>
#include <xtape/optimizers.hpp>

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

inline bool same_state(const State& a, const State& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const auto& p, const auto& q) {
    return p.first == q.first && same_bits(p.second, q.second);
  });
}

inline std::function<bool()> stop_after(int steps) {
  return [steps]() mutable { return --steps == 0; };
}

}  // namespace xtape::testing
