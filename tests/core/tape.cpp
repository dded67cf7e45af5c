#include <cmath>
#include <thread>

#include "cases.hpp"

namespace xtape::testing {
namespace {

TEST_CASE("backward adds into the leaves, each with storage of its own") {
  const Tensor a = leaf(2), b = leaf(3), unused = leaf(0);
  for (int pass = 1; pass <= 2; ++pass) {
    Tape tape;
    tape.backward(a + b);
    CHECK(a.grad().item() == pass);
    CHECK(a.grad().data<double>() != b.grad().data<double>());
  }
  CHECK_FALSE(unused.grad().defined());

  Tape tape;
  const Tensor seed = full({}, 10, f64);
  tape.backward(a * b, seed, {.only = {b}});
  CHECK(a.grad().item() == 2);
  CHECK(b.grad().item() == 22);
  CHECK(seed.item() == 10);
}

TEST_CASE("gradient keeps the tape and leaves grad() alone") {
  const Tensor x = leaf(3), unused = leaf(1);
  Tape tape;
  const Tensor square = x * x, y = square * square;
  const std::vector<Tensor> gradients = tape.gradient(y, {x, square, unused, y});
  CHECK(values(stack(gradients)) == std::vector<double>{108, 18, 0, 1});
  CHECK_FALSE(x.grad().defined());
  CHECK_FAILS(tape.gradient(y, {ones({})}), "E_STATE", "requires_grad");
  tape.backward(y);
  CHECK(x.grad().item() == 108);
}

TEST_CASE("a loss gives its gradient as often as it is asked, whatever it is scaled by") {
  const Tensor x = floats({1, 4}, {2}).requires_grad(true), target = floats({0, 1}, {2});
  Tape tape;
  const Tensor loss = mse_loss(x, target);
  CHECK(values(tape.gradient(loss + sum(x), {x})[0]) == std::vector<double>{2, 4});
  CHECK(values(tape.gradient(3 * loss, {x})[0]) == std::vector<double>{3, 9});
  tape.backward(loss);
  CHECK(values(x.grad()) == std::vector<double>{1, 3});
}

TEST_CASE("the parts of a joined gradient are apart from each other, from the whole and from the seed") {
  const Tensor a = ones({2}).requires_grad(true), b = ones({2}).requires_grad(true), seed = arange(6);
  {
    Tape tape;
    const Tensor joined = concat({a, b, a}), y = joined * seed;
    CHECK(values(concat(tape.gradient(y, {joined, a}))) == std::vector<double>{0, 1, 2, 3, 4, 5, 4, 6});
    tape.backward(sum(y));
  }
  a.grad().assign(zeros({}));
  CHECK(values(b.grad()) == std::vector<double>{2, 3});

  Tape tape;
  tape.backward(concat({a, b, a}), seed);
  CHECK(values(concat({a.grad(), b.grad()})) == std::vector<double>{4, 6, 4, 6});
  CHECK(same_bits(seed, arange(6)));
}

TEST_CASE("misuse of a tape says what to do") {
  const Tensor x = leaf(1), early = x * 2;
  Tape tape;
  const Tensor y = x * x;
  CHECK_FAILS(tape.backward(early), "E_STATE", "did not record");
  CHECK_FAILS(tape.backward(stack({y, y})), "E_CONSTRAINT", "seed");
  tape.backward(y);
  CHECK_FAILS(tape.backward(y), "E_STATE", "new Tape");
}

TEST_CASE("changing a tensor that the tape needs is an error, and no leaf gets a gradient") {
  const Tensor x = leaf(1), other = leaf(1);
  Tape tape;
  const Tensor y = x * x + other;
  reshape(x, {1}).assign(zeros({}, f64));
  CHECK_FAILS(tape.backward(y), "E_STATE", "multiply", "changed");
  CHECK_FALSE(other.grad().defined());
}

TEST_CASE("only the innermost tape records, and a tensor that outlives its tape is a constant") {
  const Tensor x = leaf(2);
  Tensor outlived, paused;
  std::thread([&] {
    Tape tape;
    outlived = x * x;
  }).join();
  Tape outer;
  const Tensor y = x * 5;
  {
    Tape inner;
    CHECK(inner.gradient(x * y, {x})[0].item() == 10);
    const NoGrad no_grad;
    paused = x * x;
  }
  outer.backward(y * outlived + paused + detach(x));
  CHECK(x.grad().item() == 20);
}

TEST_CASE("tapes may end out of order") {
  auto tape = std::make_unique<Tape>();
  tape = std::make_unique<Tape>();
  CHECK(Tape::current() == tape.get());
  tape.reset();
  CHECK(Tape::current() == nullptr);
}

TEST_CASE("a chain of a million operations needs no deep stack") {
  const Tensor x = leaf(0), one = ones({}, f64);
  for (bool walk_back : {true, false}) {
    Tape tape;
    Tensor y = x;
    for (int i = 0; i < 1'000'000; ++i) y = y + one;
    if (walk_back) tape.backward(y);
  }
  CHECK(x.grad().item() == 1);
}

TEST_CASE("derivatives of orders two to four agree with closed forms") {
  const auto derivatives = [](const std::function<Tensor(const Tensor&)>& function, double at) {
    const Tensor x = leaf(at);
    Tape tape({.higher_order = true});
    std::vector<Tensor> all = {function(x)};
    for (int order = 1; order <= 4; ++order) all.push_back(tape.gradient(all.back(), {x})[0]);
    return stack({all.begin() + 2, all.end()});
  };
  const double x = 0.7, t = std::tanh(x), u = 1 - t * t, density = std::exp(-x * x / 2) / std::sqrt(2 * M_PI),
               x2 = x * x;
  CHECK(near(derivatives([](auto& v) { return sin(2 * v); }, x),
             {-4 * std::sin(2 * x), -8 * std::cos(2 * x), 16 * std::sin(2 * x)}, 1e-13));
  CHECK(near(derivatives([](auto& v) { return v * exp(v); }, x),
             {(x + 2) * std::exp(x), (x + 3) * std::exp(x), (x + 4) * std::exp(x)}, 1e-13));
  CHECK(near(derivatives([](auto& v) { return log(v); }, x), {-1 / x2, 2 / (x2 * x), -6 / (x2 * x2)}, 1e-13));
  CHECK(near(derivatives([](auto& v) { return tanh(v); }, x),
             {-2 * t * u, u * (6 * t * t - 2), 8 * t * u * (2 - 3 * t * t)}, 1e-13));
  CHECK(near(derivatives(gelu, x),
             {density * (2 - x2), density * x * (x2 - 4), density * (7 * x2 - x2 * x2 - 4)}, 1e-13));
  CHECK(near(derivatives(softplus, 0), {0.25, 0, -0.125}, 1e-13));
  CHECK(near(derivatives([](auto& v) { return v * v; }, x), {2, 0, 0}, 0));
  CHECK(near(derivatives([](auto& v) { return pow(v, 4); }, 0), {0, 0, 24}, 0));
}

TEST_CASE("check_finite names the first operation that goes wrong") {
  const Tensor x = leaf(0);
  Tape tape({.check_finite = true});
  CHECK_FAILS(exp(log(x)), "E_NUMERIC: log", "forward");
  CHECK_FAILS(tape.backward(sqrt(x) * 2), "E_NUMERIC: sqrt", "backward");
}

/// A user's operation: x³, computed outside the tape, with the given rule.
template <class Rule>
Tensor cube(const Tensor& x, Rule rule) {
  Tensor out = full({}, std::pow(x.item(), 3), f64);
  const Tensor slope = full({}, 3 * x.item() * x.item(), f64);
  if constexpr (std::is_invocable_v<Rule, const Tensor&, const Tensor&>) {
    record("cube", out, saved(x), wrt(x, rule));
  } else {
    record("cube", out, saved(x, slope), wrt(x, rule));
  }
  return out;
}

TEST_CASE("a user's operation reaches second order or refuses, and never gives a silent zero") {
  const Tensor x = leaf(2);
  Tape tape({.higher_order = true});
  const auto first = [&](auto rule) { return tape.gradient(cube(x, rule), {x})[0]; };
  CHECK(tape.gradient(first([](auto& g, auto& x) { return 3 * g * x * x; }), {x})[0].item() == 12);
  for (const Tensor& opaque : {first([](auto&g, auto&x) { return g * (3 * x.item() * x.item()); }),
                               first([](auto&g, auto&, auto&slope) { return g * slope; })}) {
    CHECK(opaque.item() == 12);
    CHECK_FAILS(tape.gradient(opaque, {x}), "E_STATE: cube", "differentiated again");
  }
}

TEST_CASE("an operation may return its own input") {
  const Tensor x = leaf(2);
  Tape tape;
  Tensor reversed = x;
  record("reverse", reversed, saved(), wrt(x, [](auto& g) { return -g; }));
  tape.backward(reversed + 5 * x);
  CHECK(x.grad().item() == 4);
}

TEST_CASE("a wrong rule is found and explained") {
  const Tensor x = full({}, 2);
  const GradcheckResult wrong =
      gradcheck([](const Tensor& v) { return cube(v, [](auto& g, auto& x) { return 2 * g * x * x; }); }, {x});
  CHECK_FALSE(wrong.ok);
  CHECK(wrong.analytic / wrong.numeric == Approx(2.0 / 3));
  CHECK(wrong.message.find("gradient rule") != std::string::npos);
  CHECK(x.dtype() == f32);
  CHECK_FALSE(x.requires_grad());

  const Tensor v = ones({3}).requires_grad(true);
  Tape tape;
  Tensor total = sum(detach(v));
  record("total", total, saved(), wrt(v, [](auto& g) { return g; }));
  CHECK_FAILS(tape.backward(total), "E_CONSTRAINT: total", "shape []", "[3]");
}

}  // namespace
}  // namespace xtape::testing
