// Each operation against the results that make_operations.py stored, and against finite differences.
#include <cmath>

#include <xtape/files.hpp>

#include "../cases.hpp"

namespace xtape::testing {
namespace {

// These four are in make_operations.py too.
Tensor ids(const std::vector<int64_t>& values) { return {values, {values.size()}}; }
Tensor spread(const Tensor& x) {
  return reshape(remainder(remainder(arange(x.size(), i64) * 5, 7), 3), x.shape());
}
Tensor labels(const Tensor& x) { return spread(sum(x, -1)); }
Tensor weights(const Tensor& x) { return arange(1, 5, x.dtype()); }

struct Case {
  std::string name;
  Tensor (*function)(const Tensor& x, const Tensor& y);
};

std::vector<Case> all_cases() {
  // clang-format off
#define CASE(...) {#__VA_ARGS__, []([[maybe_unused]] const Tensor& x, [[maybe_unused]] const Tensor& y) -> Tensor { return __VA_ARGS__; }}
  return {
      CASE(floor(x)), CASE(ceil(x)), CASE(round(x)), CASE(trunc(x)), CASE(sign(x)), CASE(expm1(x)),
      CASE(tan(x)), CASE(asin(x)), CASE(acos(x)), CASE(atan(x)), CASE(sinh(x)), CASE(cosh(x)), CASE(isnan(x)),
      CASE(isinf(x)), CASE(isfinite(x)), CASE(rsqrt(x)), CASE(lgamma(x)), CASE(digamma(x)),
      CASE(log_sigmoid(x)), CASE(elu(x, 0.5)), CASE(mish(x)), CASE(x < y), CASE(x > 0), CASE(x <= y),
      CASE(1 >= x), CASE(not_equal(x, y)), CASE(atan2(x, y)), CASE(atan2(y, -x)), CASE(remainder(x, y)),
      CASE(remainder(7 * x, -2)), CASE(floor_divide(x, y)), CASE(x[-1][1]), CASE(x[ids({1, -2, 1})]),
      CASE(select(x, -2, -1)), CASE(unbind(x, 1)[2]), CASE(split(x, 3, -1).back()),
      CASE(split(x, {1, 0, 2}, 1)[2]), CASE(flip(x, {0, -1})), CASE(roll(x, 5)),
      CASE(roll(x, {-7, 1}, {1, -1})), CASE(tile(x, {2, 1})), CASE(tile(x, {2, 1, 0, 2})),
      CASE(repeat_interleave(x, 2)), CASE(repeat_interleave(x, ids({2, 0, 1}), -2)),
      CASE(pad(x, {1, 0, -1, 2}, 7)), CASE(pad(x, {3, 1, 0, 1}, PadMode::reflect)),
      CASE(pad(x, {2, -1}, PadMode::replicate)), CASE(pad(x, {1, 2}, PadMode::circular)), CASE(diag(x[0], 1)),
      CASE(diag(x[0][1], -1)), CASE(diag_embed(x[1])), CASE(diagonal(x)), CASE(diagonal(x, -1, -1, 0)),
      CASE(diagonal(x, 9, -2, -1)), CASE(tril(x)), CASE(tril(x, -9)), CASE(triu(x, -1)),
      CASE(meshgrid(x[0][0], y[1][2])[1]), CASE(one_hot(labels(x), 5)),
      CASE(index_add(x, -2, ids({2, 0, 2}), y)), CASE(scatter_add(x, 1, spread(x), y)),
      CASE(scatter_add(x, -1, spread(zeros({1, 2, 3})), y)), CASE(masked_fill(x, y[0] > 1, -5)),
      CASE(masked_select(x, y > 1)), CASE(nonzero(x)), CASE(any(x > 1, {0, 2})), CASE(all(x, -1, true)),
      CASE(sort(x).values), CASE(sort(x, 1, true).indices), CASE(argsort(x, 0)), CASE(topk(x, 2).values),
      CASE(topk(x, 2, 1, false).indices), CASE(argmin(x)), CASE(argmin(x, -1, true)),
      CASE(searchsorted(weights(x) - 2, y)), CASE(searchsorted(sort(where(isnan(x), 0, x)).values, y, true)), CASE(cumsum(x, 1)),
      CASE(cumsum(x, -1)), CASE(cumprod(x, -2)), CASE(cumprod(x, 2)), CASE(prod(x, -1)),
      CASE(prod(x, {0, 1}, true)), CASE(quantile(x[0], 0.3)), CASE(quantile(clamp(x, -9, 9), weights(x) / 4, 1, true)),
      CASE(stddev(x, 0)), CASE(stddev(x, {1, 2}, true, 0)), CASE(norm(x)), CASE(norm(x, 2, 0)),
      CASE(norm(x, 1, -1, true)), CASE(norm(x, 3, {0, 1})), CASE(norm(x, 0, 1)), CASE(norm(y, -1.5, 1)),
      CASE(norm(x, HUGE_VAL, -1)), CASE(normalize(x)),

      CASE(mse_loss(x, y, {.reduction = Reduction::sum})),
      CASE(l1_loss(x, y, {.reduction = Reduction::none})), CASE(huber_loss(x, y, 0.6)),
      CASE(huber_loss(x, y, {.delta = 2, .reduction = Reduction::sum})), CASE(quantile_loss(x, y, 0.9)),
      CASE(quantile_loss(x, y, 0.2, {.reduction = Reduction::none})),
      CASE(binary_cross_entropy_with_logits(x, y / 2)),
      CASE(binary_cross_entropy_with_logits(x, y / 2, {.weight = weights(x), .pos_weight = 5 - weights(x)})),
      CASE(cross_entropy(x, labels(x), {.ignore_index = 1, .reduction = Reduction::sum})),
      CASE(cross_entropy(x, labels(x), {weights(x), 2, 0.1, Reduction::none})),
      CASE(cross_entropy(x, softmax(y))),
      CASE(cross_entropy(x, softmax(y), {.weight = weights(x), .label_smoothing = 0.2})),
      CASE(nll_loss(x, labels(x), {.weight = weights(x), .ignore_index = 0})), CASE(kl_div(x, y)),
      CASE(kl_div(x, y, {.log_target = true, .reduction = Reduction::batchmean})),
      CASE(gaussian_nll_loss(x, 1 - y, y)),
      CASE(gaussian_nll_loss(x, y, sum(y, -1), {.full = true, .reduction = Reduction::none})),
      CASE(Normal(x, y[0]).log_prob(y)), CASE(Normal(x, y[0]).entropy()),
      CASE(kl_divergence(Normal(x, y), Normal(y, 2))), CASE(Categorical(y[0]).log_prob(labels(x))),
      CASE(Categorical({.logits = x}).entropy()),
      CASE(kl_divergence(Categorical({.logits = x}), Categorical(y))),
  };
  // clang-format on
}

/// The gradients for x and y of a sum that weighs the elements of `value` 1, 2, 3, ...
Tensor stacked_gradients(Tape& tape, const Tensor& value, const Tensor& x, const Tensor& y) {
  const Tensor seed = reshape(1 + arange(value.size(), value.dtype()), value.shape());
  return stack(tape.gradient(value * seed, {x, y}));
}

TEST_CASE("values and gradients are PyTorch's, at ties and NaNs and on empty tensors too") {
  const auto stored = read_safetensors(fixture("pytorch/operations.safetensors")).tensors;
  for (Case each : all_cases()) {
    std::erase(each.name, ' ');
    REQUIRE(stored.contains(each.name + "/plain"));
    for (const std::string set : {"plain", "ties", "odd", "int64", "no_batch", "no_columns"}) {
      const std::string key = each.name + '/' + set;
      if (!stored.contains(key)) continue;
      const Tensor &inputs = stored.at("inputs/" + set), &expected = stored.at(key);
      const bool has_gradients = stored.contains(key + "/gradients");
      for (const DType dtype : set == "int64" ? std::vector{i64} : std::vector{f32, f64}) {
        for (const bool higher_order : {false, true}) {
          INFO(key << ' ' << dtype << (higher_order ? " on a higher-order tape" : ""));
          const double tolerance = dtype == f32 ? 2e-5 : 1e-12;
          const Tensor x = inputs[0].to(dtype).requires_grad(has_gradients),
                       y = inputs[1].to(dtype).requires_grad(has_gradients);
          Tape tape({.higher_order = higher_order});
          Tensor value;
          CHECK_NOTHROW(value = each.function(x, y));
          if (!value.defined()) continue;
          CHECK(value.dtype() == (expected.dtype() == i64 ? i64 : dtype));
          CHECK(near(value, expected, tolerance));
          if (!has_gradients) continue;
          CHECK(near(stacked_gradients(tape, value, x, y), stored.at(key + "/gradients"), tolerance));
        }
      }
    }
  }
}

TEST_CASE("the first three derivatives agree with finite differences") {
  manual_seed(1);
  const Tensor start = stack({0.1 + 0.7 * rand({2, 3, 4}, f64), 0.3 + rand({2, 3, 4}, f64)}),
               direction = randn({2, 2, 3, 4}, f64);
  for (const Case& each : all_cases()) {
    INFO(each.name);
    if (each.function(start[0], start[1]).dtype() == i64) continue;
    // The sine makes every derivative of a linear operation depend on the one before.
    const auto derivatives_at = [&](double position) {
      const Tensor t = full({}, position, f64).requires_grad(true);
      Tape tape({.higher_order = true});
      const Tensor both = start + t * direction;
      Tensor derivative = sum(sin(each.function(both[0], both[1]))) + t;
      std::vector<double> all = {derivative.item()};
      while (all.size() < 4) all.push_back((derivative = tape.gradient(derivative, {t})[0]).item());
      return all;
    };
    const std::vector<double> here = derivatives_at(0), above = derivatives_at(1e-7),
                              below = derivatives_at(-1e-7);
    for (int order = 1; order < 4; ++order) {
      INFO("order " << order);
      CHECK(
          near(full({}, here[order], f64), std::vector{(above[order - 1] - below[order - 1]) / 2e-7}, 1e-5));
    }
  }
}

}  // namespace
}  // namespace xtape::testing
