// Tensors beside xtensor's arrays, and xtape's names beside everyone else's.
#include <algorithm>
#include <cmath>
#include <complex>

#include <xtape/xtensor.hpp>

#include "../cases.hpp"

using namespace xtape;
using namespace xtape::testing;

TEST_CASE("an expression can stand for any tensor, and gradients pass beside it") {
  const xt::xarray<double> a = {1, 4};
  const Tensor x = floats({2, 3}, {2}).requires_grad(true);
  Tape tape;
  Tensor y = (x + a) * (a * 2 - x) / a;
  y -= a;
  CHECK(y.dtype() == f32);
  CHECK(values(y) == std::vector<double>{-1, 4.75});
  CHECK(values(tape.gradient(y, {x})[0]) == std::vector<double>{-3, -0.5});
  CHECK(near(pow(a, x) + maximum(x, a) + (a < x) + remainder(a, x), {5, 69}));
  CHECK(values(where(a > 2, x, a)) == std::vector<double>{1, 3});
  CHECK(values(clamp(x, a, 3.5)) == std::vector<double>{2, 3.5});
  CHECK(xtape::pow(a, 2).dtype() == f64);
  CHECK(matmul(a, x.to(f64)).item() == 14);
  CHECK(values(x[xt::xarray<int>{1, 0}]) == std::vector<double>{3, 2});
  CHECK_FAILS(arange(2, i64) + a, "E_CONSTRAINT", "int64", "float64");
}

TEST_CASE("compute works on the tensors' own memory, and with record makes an operation") {
  const auto hypot = [](const Tensor& x, const Tensor& y) {
    Tensor out = compute([](auto& a, auto& b) { return xt::sqrt(a * a + b * b) * 1.0; }, x, y);
    record("hypot", out, saved(x, y, out),
           wrt(x, [](auto& g, auto& x, auto&, auto& out) { return g * x / out; }),
           wrt(y, [](auto& g, auto&, auto& y, auto& out) { return g * y / out; }));
    return out;
  };
  const Tensor x = floats({3, 0}, {2, 1}), y = floats({4}, {1});
  CHECK(same_bits(hypot(x, y), floats({5, 4}, {2, 1})));
  CHECK(hypot(zeros({0, 2}), y).shape() == Shape{0, 2});
  CHECK(gradcheck(hypot, {x, y}));
  CHECK_FAILS(hypot(x, y.to(f64)), "compute", "float32", "float64");

  CHECK(same_bits(compute<float>([](auto& a) { return a; }, x), x));
  const auto is_own_memory = [&](auto& a) { return a.data() == x.data<float>(); };
  CHECK(same_bits(compute<float>(is_own_memory, x), ones({}, i64)));
  CHECK_FAILS(compute<float>(is_own_memory, x.to(i64)), "compute", "int64");
}

TEST_CASE("an unsigned number that int64 cannot hold is an error") {
  CHECK(*Tensor(xt::xarray<uint64_t>{INT64_MAX}).data<int64_t>() == INT64_MAX);
  CHECK_FAILS(Tensor(xt::xarray<uint64_t>{1, UINT64_MAX}), "E_CONSTRAINT", "18446744073709551615");
}

TEST_CASE("calls without a tensor keep their meaning") {
  CHECK(floor(2.5) + round(2.5) + remainder(5, 3) + atan2(0, 1) + tan(0) == 4);
  CHECK(norm(std::complex<double>(3, 4)) == 25);
  std::vector<int> numbers = {2, 1};
  sort(numbers.begin(), numbers.end());
  CHECK(numbers[0] == 1);

  const xt::xarray<double> a = {0.5, 4};
  static_assert(Expression<decltype(floor(a))> && Expression<decltype(a < 1)> &&
                Expression<decltype(atan2(a, a))>);
  static_assert(Expression<decltype(prod(a))> && Expression<decltype(flip(a, 0))> &&
                Expression<decltype(stddev(a))>);
  static_assert(std::is_same_v<decltype(any(a > 1)), bool>);
  static_assert(std::is_same_v<decltype(a == floor(a)), bool>);
}
