#include <cmath>
#include <numbers>

#include <xtape/detail/run_options.hpp>
#include <xtape/nn.hpp>
#include <xtape/ops.hpp>
#include <xtape/random.hpp>

namespace xtape::recipes {
namespace {

using std::numbers::pi;

// Friedman (1991), "Multivariate adaptive regression splines". Five of the ten inputs play no part.
Batch friedman_task() {
  constexpr int64_t rows = 20'000;
  const Tensor x = rand({rows, 10});
  const auto c = chunk(x, 10, 1);
  return {x, 10 * sin(pi * c[0] * c[1]) + 20 * pow(c[2] - 0.5, 2) + 10 * c[3] + 5 * c[4] + randn({rows, 1})};
}

// Each arm winds one and a half times round the centre.
Batch spirals_task() {
  constexpr int64_t rows = 6'000, arms = 3;
  const Tensor arm = randint(0, arms, {rows}), along = rand({rows});
  const Tensor angle = 2 * pi * (1.5 * along + arm.to(DType::float32) / arms), radius = 0.15 + along;
  return {stack({radius * cos(angle), radius * sin(angle)}, 1) + 0.03 * randn({rows, 2}), arm};
}

Batch positionwise_task() {
  constexpr int64_t rows = 4'000, width = 24, hidden = 32;
  const Tensor x = randn({rows, 8, width});
  const Tensor up = randn({width, hidden}) / std::sqrt(width),
               down = randn({hidden, width}) / std::sqrt(hidden);
  return {x, feedforward(x, up, down, {}, {}, Activation::gelu)};
}

Batch reverse_task() {
  constexpr int64_t rows = 10'000, length = 16, vocabulary = 10;
  const Tensor x = randint(0, vocabulary, {rows, length});
  return {x, index_select(x, 1, arange(length - 1, -1, -1, DType::int64))};
}

}  // namespace

const std::map<std::string, Task>& tasks() {
  static const std::map<std::string, Task> all{
      {"friedman", {friedman_task, "mse"}},
      {"spirals", {spirals_task, "cross_entropy"}},
      {"positionwise", {positionwise_task, "mse", "feed_forward(96)"}},
      {"reverse", {reverse_task, "cross_entropy"}}};
  return all;
}

}  // namespace xtape::recipes
