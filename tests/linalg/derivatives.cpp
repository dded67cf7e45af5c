// jacobian, hessian and jvp among other tapes, and einsum's edges.
#include "../core/cases.hpp"

namespace xtape::testing {
namespace {

TEST_CASE("whole derivatives leave their point and the parameters as they were") {
  const Tensor w = floats({1, 2, 3, 4}, {2, 2}).requires_grad(true), x = floats({5, 6}, {2});
  CHECK(near(jacobian([&](auto& v) { return matmul(w, v); }, x), w));
  CHECK(near(hessian([&](auto& v) { return sum(v * matmul(w, v)); }, x), w + transpose(w)));
  CHECK(near(jvp([&](auto& v) { return matmul(w, v); }, x, floats({1, 0}, {2})), {1, 3}));
  CHECK(!x.requires_grad());
  CHECK(!w.grad().defined());
  CHECK(Tape::current() == nullptr);
}

TEST_CASE("only the argument varies, even if the function holds the same tensor") {
  const Tensor x = floats({2, 3}, {2}).requires_grad(true);
  CHECK(near(jacobian([&](auto& v) { return v * x; }, x), {2, 0, 0, 3}));
  const Tape tape;
  CHECK(near(jacobian([&](auto&) { return x * x; }, ones({2})), zeros({2, 2})));
  CHECK(near(jacobian([](auto&) { return ones({3}); }, x), zeros({3, 2})));
  CHECK(near(hessian([](auto& v) { return sum(v); }, x), zeros({2, 2})));
  CHECK(near(jvp([](auto&) { return ones({3}); }, x, x), zeros({3})));
  CHECK(jacobian([](auto&) { return ones({0}); }, x).shape() == Shape{0, 2});
  CHECK(jacobian([](auto& v) { return sum(v); }, ones({0})).shape() == Shape{0});
}

TEST_CASE("a penalty on a Jacobian trains on a plain tape, through fused operations") {
  manual_seed(1);
  const Tensor x = randn({2, 3}), up = randn({3, 4}), down = randn({4, 3});
  const auto network = [&](const Tensor& v) { return layer_norm(feedforward(v, up, down)); };
  CHECK(gradcheck([&] { return jacobian(network, tanh(x)); }, {x, up, down}));
  Tape tape;
  CHECK_FAILS(hessian(network, x), "E_CONSTRAINT", "hessian", "[2, 3]");
  CHECK(!tape.options().higher_order);
  CHECK_FAILS(jvp(network, x, ones({3})), "E_CONSTRAINT", "jvp", "[3]", "[2, 3]");
  CHECK_FAILS(jacobian(network, ones({3}, i64)), "E_CONSTRAINT", "jacobian", "int64");
}

TEST_CASE("einsum takes int64, and picks an order that keeps a chain small") {
  const Tensor a({1, 2, 3, 4}, {2, 2});
  CHECK(einsum("ij,jk", {a, a}).dtype() == i64);
  CHECK(near(einsum("ij,jk", {a, a}), {7, 10, 15, 22}));
  const Tensor v = ones({1 << 20});  // from left to right, the first product would be 4 TiB
  CHECK(einsum("i,j,i,j", {v, v, v, v}).item() == 0x1p40);
}

TEST_CASE("a bad einsum names the equation and the shapes") {
  const Tensor a = ones({2, 3});
  CHECK_FAILS(einsum("ij,jk", {a, a}), "E_CONSTRAINT", "einsum", "ij,jk", "[2, 3], [2, 3]",
              "j is both 3 and 2");
  CHECK_FAILS(einsum("ii", {ones({1, 3})}), "i is both");
  CHECK_FAILS(einsum("...,...", {a, ones({2})}), "an axis of \"...\"");
  CHECK_FAILS(einsum("ij,jk", {a}), "2 operands");
  CHECK_FAILS(einsum("", {}), "1 operand");
  for (const char* equation : {"i", "ijk", "ijk..."}) CHECK_FAILS(einsum(equation, {a}), "does not match");
  for (const char* equation : {"i1", "i..j", "......", "ij-i", "ij->i->j", "é"})
    CHECK_FAILS(einsum(equation, {a}), "expected letters");
  CHECK_FAILS(einsum("ij->k", {a}), "k is in no operand");
  CHECK_FAILS(einsum("ij->ii", {a}), "twice");
  CHECK_FAILS(einsum("ij,ij", {a, a.to(f64)}), "einsum", "float64");
}

}  // namespace
}  // namespace xtape::testing
