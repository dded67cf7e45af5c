// Losses and distributions at the extremes, where PyTorch is no guide.
#include <cmath>

#include "../cases.hpp"

namespace xtape::testing {
namespace {

using Loss = std::function<Tensor(const Tensor&, const Tensor&)>;

/// The loss, followed by its slopes. The kernel and the definition must agree on them.
Tensor loss_and_slopes(const Loss& loss, const Tensor& prediction, const Tensor& target) {
  std::vector<Tensor> results;
  for (const bool higher_order : {false, true}) {
    const Tensor x = prediction.clone().requires_grad(true);
    Tape tape({.higher_order = higher_order});
    const Tensor value = loss(x, target);
    results.push_back(concat({flatten(value), flatten(tape.gradient(value, {x})[0])}));
  }
  CHECK(near(results[0], results[1]));
  return results[0];
}

TEST_CASE("a confident logit keeps its slope") {
  const double tiny = 1 / (1 + std::exp(18.0));
  CHECK(near(loss_and_slopes(binary_cross_entropy_with_logits, full({1}, -18), zeros({1})) / tiny, {1, 1}));
  CHECK(near(loss_and_slopes(binary_cross_entropy_with_logits, full({1}, 18), ones({1})) / tiny, {1, -1}));
  CHECK(near(loss_and_slopes([](auto& x, auto&) { return log_sigmoid(x); }, full({1}, 18), {}) / tiny,
             {-1, 1}));
  CHECK(near(loss_and_slopes(binary_cross_entropy_with_logits, floats({-HUGE_VAL, HUGE_VAL}, {2}), arange(2)),
             {0, 0, 0}));
}

TEST_CASE("what is ignored, or has no weight, may be infinite") {
  const auto weighted = [](const std::vector<double>& weight, double smoothing = 0) -> Loss {
    return [=](auto& x, auto& y) {
      return cross_entropy(x, y, {.weight = floats(weight, {3}), .label_smoothing = smoothing});
    };
  };
  const Tensor classes({1, -100, 2}, {3});
  const double sixth = 1.0 / 6;
  const std::vector<double> expected = {std::log(3), sixth, -2 * sixth, sixth, 0,
                                        0,           0,     sixth,      sixth, -2 * sixth};
  CHECK(near(loss_and_slopes(weighted({HUGE_VAL, 1, 1}), zeros({3, 3}), classes), expected));
  for (const double junk : std::vector<double>{-HUGE_VAL, HUGE_VAL, NAN}) {
    const Tensor logits = zeros({3, 3}) + floats({0, junk, 0}, {3, 1});
    CHECK(near(loss_and_slopes(cross_entropy, logits, classes), expected));
    CHECK(near(loss_and_slopes(weighted({1, 1, 1}), logits, classes), expected));
    CHECK(all_finite(loss_and_slopes(weighted({1, 2, 3}, 0.1), logits, classes)));
    CHECK(all_finite(loss_and_slopes(nll_loss, logits, classes)));
  }
  const Tensor ruled_out = floats({-HUGE_VAL, 0, 0}, {1, 3}), halves = floats({0, 0.5, 0.5}, {1, 3});
  CHECK(near(loss_and_slopes(cross_entropy, ruled_out, halves), {std::log(2), 0, 0, 0}));
  CHECK(all_finite(loss_and_slopes(weighted({0, 1, 1}, 0.1), tile(ruled_out, {2, 1}), arange(2, i64))));
  CHECK(near(loss_and_slopes(kl_div, log(halves), halves), {0, 0, -sixth, -sixth}));
}

TEST_CASE("every loss says once what it divided by") {
  const Tensor x = rand({2, 3}), y = rand({2, 3}), classes({2, -100}, {2});
  for (const Reduction reduction : {Reduction::mean, Reduction::sum, Reduction::batchmean, Reduction::none}) {
    const LossTerms told;
    const std::vector<std::pair<Tensor, double>> losses = {
        {mse_loss(x, y, {reduction}), 6},
        {l1_loss(x, y, {reduction}), 6},
        {huber_loss(x, y, 0.5, {reduction}), 6},
        {quantile_loss(x, y, {.reduction = reduction}), 6},
        {binary_cross_entropy_with_logits(x, y, {.reduction = reduction}), 6},
        {kl_div(x, y, {.reduction = reduction}), 6},
        {gaussian_nll_loss(x, y, 2, {.reduction = reduction}), 6},
        {cross_entropy(x, classes, {.reduction = reduction}), 1},
        {cross_entropy(x, classes, {.weight = arange(3) + 5, .reduction = reduction}), 7},
        {cross_entropy(x, y, {.reduction = reduction}), 2},
        {nll_loss(x, classes, {.reduction = reduction}), 1}};
    REQUIRE(told.terms.size() == (reduction == Reduction::none ? 0 : losses.size()));
    for (size_t i = 0; i < told.terms.size(); ++i) {
      CHECK(told.terms[i].loss.is(losses[i].first));
      CHECK(told.terms[i].weight == (reduction == Reduction::mean  ? losses[i].second
                                     : reduction == Reduction::sum ? 0
                                                                   : 2));
    }
  }
}

TEST_CASE("a variance below eps is raised to it, and can grow again") {
  const auto of_variance = [](auto& variance, auto& target) {
    return gaussian_nll_loss(0 * target, target, variance, {.eps = 0.5});
  };
  CHECK(near(loss_and_slopes(of_variance, zeros({1}), ones({1})), {0.5 * std::log(0.5) + 1, -1}));
}

TEST_CASE("samples follow their distribution") {
  manual_seed(5);
  const Tensor center = floats({-1, 3}, {2}).requires_grad(true), spread = full({}, 2).requires_grad(true);
  Tape tape;
  const Normal normal(center, spread);
  CHECK(!tape.tracks(normal.sample()));
  const Tensor draws = normal.rsample({20'000});
  CHECK(near(mean(draws, 0), center, 0.03));
  CHECK(near(stddev(draws, 0), {2, 2}, 0.02));
  tape.backward(sum(mean(draws * draws, 0)));  // Σ mean² + stddev²
  CHECK(near(center.grad(), {-2, 6}, 0.05));
  CHECK(near(spread.grad(), std::vector{8.0}, 0.05));

  const Categorical categorical(floats({0, 1, 3, 0, 2, 0, 0, 2}, {2, 4}));
  const Tensor shares = mean(one_hot(categorical.sample({100, 200}), 4, f32), {0, 1});
  CHECK(near(shares, {0, 0.25, 0.75, 0, 0.5, 0, 0, 0.5}, 0.01));
  CHECK(same_bits(shares > 0, categorical.probs() > 0));
  CHECK(categorical.sample().shape() == Shape{2});
}

TEST_CASE("a class that is ruled out leaves the gradients finite") {
  const auto from_logits = [](auto& x, auto& y) {
    return Categorical({.logits = x}).entropy() + Categorical({.logits = x}).log_prob(y);
  };
  const auto from_probs = [](auto& x, auto& y) {
    return Categorical(x).entropy() + Categorical(x).log_prob(y);
  };
  CHECK(near(loss_and_slopes(from_logits, floats({-HUGE_VAL, 0, 0}, {3}), ones({}, i64)), {0, 0, 0.5, -0.5}));
  CHECK(all_finite(loss_and_slopes(from_probs, floats({0, 1, 1}, {3}), ones({}, i64))));
  CHECK(Categorical(floats({0, 1}, {2})).log_prob(0).item() == -HUGE_VAL);
}

TEST_CASE("losses and distributions refuse what makes no sense") {
  const Tensor x = ones({2, 3});
  CHECK_FAILS(quantile_loss(x, x, 90), "quantile_loss", "90");
  CHECK_FAILS(kl_div(x, x[0]), "kl_div", "[2, 3]", "[3]");
  CHECK_FAILS(nll_loss(x, full({2}, 3, i64)), "nll_loss", "class 3");
  CHECK_FAILS(cross_entropy(x, ones({2})), "cross_entropy", "int64", "[2, 3]");
  CHECK_FAILS(binary_cross_entropy_with_logits(x, x, {.pos_weight = ones({2})}), "[2, 3]", "[2]");
  CHECK_FAILS(gaussian_nll_loss(x, x, -x), "gaussian_nll_loss", "negative");
  CHECK_FAILS(gaussian_nll_loss(x, x, x[0]), "gaussian_nll_loss", "[3]", "[2, 3]");
  CHECK_FAILS(Normal(x, 0), "Normal", "positive");
  CHECK_FAILS(Normal(0, 1).log_prob(ones({}, f64)), "log_prob", "float64");
  CHECK_FAILS(Categorical(-x), "Categorical", ".logits");
  CHECK_FAILS(Categorical({.logits = x * NAN}), "Categorical", "NaN");
  CHECK_FAILS(Categorical(x).log_prob(3), "log_prob", "class 3");
}

}  // namespace
}  // namespace xtape::testing
