#include <xtape/lbfgs.hpp>
#include <xtape/parameters.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

Tensor unknown_from(double start, DType dtype = DType::float64) { return parameter(full({}, start, dtype)); }

}  // namespace

TEST_CASE("LBFGS finds the bottom of Rosenbrock's valley") {
  const DType dtype = GENERATE(DType::float64, DType::float32);
  const Tensor x = unknown_from(-1.2, dtype), y = unknown_from(1, dtype), unused = unknown_from(7, dtype);
  const auto loss = [&] { return pow(1 - x, 2) + 100 * pow(y - x * x, 2); };
  const LBFGSResult early = LBFGS({x, y}, {.max_iterations = 3}).minimize(loss);
  CHECK((early.iterations == 3 && !early.converged));
  CHECK(early.loss == loss().item());

  const LBFGSResult result = LBFGS({x, y, unused}).minimize(loss);
  CHECK(result.converged);
  CHECK(result.iterations < 60);
  CHECK(near(stack({x, y, unused}), {1, 1, 7}, dtype == DType::float64 ? 1e-9 : 1e-4));
  CHECK_FALSE(x.grad().defined());
}

TEST_CASE("LBFGS fits a curve whose parameters differ a millionfold") {
  const Tensor t = linspace(50, 800, 14, DType::float64), y = 240 * (1 - exp(-5.5e-4 * t));
  const Tensor height = unknown_from(250), rate = unknown_from(5e-4);
  LBFGS({height, rate}).minimize([&] { return mse_loss(height * (1 - exp(-rate * t)), y); });
  CHECK(height.item() == Approx(240).epsilon(1e-6));
  CHECK(rate.item() == Approx(5.5e-4).epsilon(1e-6));
}

TEST_CASE("LBFGS backs away from where the loss is not finite") {
  const Tensor x = unknown_from(0.01);
  LBFGS({x}).minimize([&] { return 1000 * x - log(x); });
  CHECK(x.item() == Approx(1e-3));
  x.assign(-x);
  CHECK_FAILS(LBFGS({x}).minimize([&] { return log(x); }), "E_NUMERIC", "at the start");
}

TEST_CASE("LBFGS takes a loss with derivatives in it") {
  const Tensor a = unknown_from(0), t = parameter(linspace(0, 1, 5, DType::float64));
  LBFGS({a}).minimize([&](Tape& tape) { return mse_loss(tape.gradient(a * t * t, {t})[0], 6 * t); });
  CHECK(a.item() == Approx(3));
  CHECK_FALSE(t.grad().defined());
}

TEST_CASE("LBFGS leaves frozen parameters alone, and all of them if the loss throws") {
  const Tensor x = unknown_from(3), frozen = unknown_from(2).requires_grad(false);
  int calls = 0;
  CHECK_FAILS(LBFGS({x}).minimize([&] { return ++calls < 3 ? cos(x) : x + ones({}); }), "float32");
  CHECK(x.item() == 3);
  LBFGS({x, frozen}).minimize([&] { return pow(x - frozen, 2); });
  CHECK(near(stack({x, frozen}), {2, 2}));
  CHECK_FAILS(LBFGS({frozen}).minimize([&] { return frozen * 2; }), "requires_grad");
}

TEST_CASE("LBFGS goes on where rounding hides a short step") {
  for (const auto& [start, goal] : {std::pair{0.0, 1e8}, {1e9, -1e9}, {0.0, 1e15}, {0.0, 1e-12}}) {
    const Tensor x = unknown_from(start, DType::float32);
    const double minimum = goal;
    CHECK(LBFGS({x}).minimize([&] { return pow(x - minimum, 2); }).converged);
    CHECK(x.item() == Approx(goal).epsilon(1e-6));
  }
  const Tensor x = unknown_from(0, DType::float32);
  CHECK(LBFGS({x}).minimize([&] { return 1e12 + pow(x - 3, 2); }).converged);
  CHECK(x.item() == Approx(3));
}
