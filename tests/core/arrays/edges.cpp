// Sizes, magnitudes and mistakes that the stored PyTorch results do not reach.
#include <cmath>
#include <numeric>

#include <xtape/check.hpp>

#include "../cases.hpp"

namespace xtape::testing {
namespace {

/// Whether each result is within `ulps` of the C library's, relative to its own size.
Verdict as_exact_as(const Tensor& actual, const Tensor& x, long double (*reference)(long double),
                    double ulps) {
  const std::vector<double> in = values(x), out = values(actual);
  for (size_t i = 0; i < in.size(); ++i) {
    const long double exact = reference(in[i]);
    const double rounded = x.dtype() == f32 ? static_cast<float>(exact) : static_cast<double>(exact);
    if (out[i] == rounded || (std::isnan(out[i]) && std::isnan(rounded))) continue;
    const double error = std::abs((out[i] - exact) / exact) / (x.dtype() == f32 ? 0x1p-23 : 0x1p-52);
    if (!(error <= ulps)) return {false, fmt::format("{} at {} is {} units out", out[i], in[i], error)};
  }
  return {true, "exact"};
}

TEST_CASE("the elementary functions are right to the last digits over their whole range") {
  on_every_instruction_set([] {
    for (const DType dtype : {f32, f64}) {
      INFO(dtype);
      const double limit = dtype == f32 ? 88.7 : 709.7;
      const Tensor positive = concat({exp(linspace(-80, 80, 801, dtype)), linspace(0, 1, 501, dtype),
                                      arange(0, 9, 0.5, dtype), linspace(0, limit, 500, dtype),
                                      limit + linspace(0, 1, 9, dtype), full({1}, HUGE_VAL, dtype)});
      const Tensor x = concat({positive, -positive, full({1}, NAN, dtype)});
      CHECK(as_exact_as(floor(x), x, floorl, 0));
      CHECK(as_exact_as(ceil(x), x, ceill, 0));
      CHECK(as_exact_as(round(x), x, nearbyintl, 0));
      CHECK(as_exact_as(trunc(x), x, truncl, 0));
      CHECK(as_exact_as(expm1(x), x, expm1l, 3));
      CHECK(as_exact_as(tan(x), x, tanl, 3));
      CHECK(as_exact_as(asin(x), x, asinl, 3));
      CHECK(as_exact_as(acos(x), x, acosl, 3));
      CHECK(as_exact_as(atan(x), x, atanl, 3));
      CHECK(as_exact_as(sinh(x), x, sinhl, 3));
      CHECK(as_exact_as(cosh(x), x, coshl, 3));
      CHECK(as_exact_as(lgamma(x), x, lgammal, 4));
      CHECK(as_exact_as(
          atan2(x, -3), x, [](long double y) { return atan2l(y, -3); }, 3));
      CHECK(as_exact_as(
          atan2(-0.0, x), x, [](long double v) { return atan2l(-0.0L, v); }, 1));
      CHECK(as_exact_as(
          remainder(positive, 0.375), positive, [](long double a) { return fmodl(a, 0.375); }, 0));
    }
  });
}

TEST_CASE("a remainder is exact, whether or not the quotients are short") {
  manual_seed(6);
  for (const DType dtype : {f32, f64}) {
    for (const double reach : {1e1, 1e6, 1e12}) {
      const Tensor b = (0.5 + rand({3000}, dtype)) * sign(randn({3000}, dtype));
      // A third of the quotients are nearly whole.
      const Tensor a = b * (round(reach * (rand({3000}, dtype) - 0.5) * 3) / 3);
      const std::vector<double> tops = values(a), bottoms = values(b);
      std::vector<double> expected(tops.size());
      for (size_t i = 0; i < tops.size(); ++i) {
        const double rest = std::fmod(tops[i], bottoms[i]);
        expected[i] = rest * bottoms[i] < 0 ? rest + bottoms[i] : rest;
      }
      CHECK(near(remainder(a, b), floats(expected, {3000}, dtype), 0));
      CHECK(near(floor_divide(a, b) * b + remainder(a, b), a));
    }
  }
}

TEST_CASE("the derivatives of lgamma hold for negative and large numbers") {
  const Tensor x = floats({-1e9 - 0.5, -2.5, 1, 1e12}, {4}, f64).requires_grad(true);
  Tape tape({.higher_order = true});
  const Tensor first = tape.gradient(lgamma(x), {x})[0], second = tape.gradient(first, {x})[0];
  // At halves digamma(1 - x) = digamma(x), and the two trigammas add up to π².
  CHECK(near(first, {std::log(1e9 + 1), 1.1031566406452432, -0.5772156649015329, std::log(1e12)}, 1e-10));
  CHECK(near(second, {M_PI * M_PI - 1e-9, 9.539246644989124, M_PI * M_PI / 6, 1e-12}, 1e-13));
}

TEST_CASE("a tape that stops at infinities lets a program look for them") {
  const Tensor x = floats({1, HUGE_VAL, NAN}, {3});
  const Tape tape({.check_finite = true});
  CHECK(values(isfinite(x) + 2 * isinf(x) + 3 * isnan(x)) == std::vector<double>{1, 2, 3});
}

TEST_CASE("int64 keeps every bit") {
  const Tensor x({INT64_MAX, INT64_MIN, INT64_MAX - 1, int64_t{-1}}, {4});
  CHECK(values(argsort(x)) == std::vector<double>{1, 3, 2, 0});
  CHECK(argmin(x).item() == 1);
  CHECK(values(remainder(x, 10)) == std::vector<double>{7, 2, 6, 9});
  CHECK(values(remainder(x, -1)) == std::vector<double>{0, 0, 0, 0});
  CHECK(*floor_divide(x, 2).data<int64_t>() == INT64_MAX / 2);
  CHECK(*full_like(x, INT64_MAX - 1).data<int64_t>() == INT64_MAX - 1);
  CHECK(*pad(x, {1, 0}, INT64_MAX - 1).data<int64_t>() == INT64_MAX - 1);
  CHECK(cumsum(slice(x, 0, 2, 4), 0).data<int64_t>()[1] == INT64_MAX - 2);
}

TEST_CASE("long rows are sorted stably, whichever method their length picks") {
  manual_seed(2);
  for (const DType dtype : {f32, f64, i64}) {
    for (const int64_t length : {1, 63, 64, 130, 1000}) {
      const Tensor whole = randint(-40, 40, {length}).to(dtype), x = dtype == i64 ? whole : whole / 7;
      const std::vector<double> numbers = values(x);
      std::vector<double> order(length);
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(),
                       [&](size_t a, size_t b) { return numbers[a] > numbers[b]; });
      for (const int64_t k : {length, length / 2, length / 20}) {
        CHECK(values(topk(x, k).indices) == std::vector(order.begin(), order.begin() + k));
      }
      CHECK(same_bits(searchsorted(sort(x).values, x), sum((x < unsqueeze(x, 1)).to(i64), 1)));
    }
  }
}

TEST_CASE("sums, products and lengths survive extreme magnitudes") {
  CHECK(cumsum(full({100'000}, 0.1), 0)[-1].item() == 10'000);
  CHECK(near(norm(floats({3e30, 4e30, 3e-30, 4e-30, 0, 0}, {3, 2}), 2, 1) * floats({1e-30, 1e30, 1}, {3}),
             {5, 5, 0}));
  CHECK(near(quantile(floats({-HUGE_VAL, 1, HUGE_VAL}, {3}), linspace(0, 1, 5)),
             {-HUGE_VAL, -HUGE_VAL, 1, HUGE_VAL, HUGE_VAL}));

  const Tensor x = floats({0, 0, 3}, {3}, f64).requires_grad(true);
  Tape tape({.higher_order = true});
  const Tensor slopes = tape.gradient(prod(x) + sum(cumprod(x, 0)), {x})[0];
  CHECK(values(slopes) == std::vector<double>{1, 0, 0});
  CHECK(values(tape.gradient(slopes[0], {x})[0]) == std::vector<double>{0, 7, 0});
}

TEST_CASE("large results are right, and have the same bits on any number of threads", "[threads]") {
  manual_seed(3);
  const Tensor x = randn({3, 70, 300}), index = randint(0, 70, x.shape());
  const auto results = [&](int threads) {
    set_num_threads(threads);
    return std::vector{cumsum(x, 1),
                       cumsum(x, 2),
                       sort(x, 1).values,
                       lgamma(x),
                       tan(x),
                       nonzero(x > 0),
                       scatter_add(x, 1, index, x),
                       flip(x),
                       tril(x),
                       prod(x, 0),
                       remainder(x, 0.3)};
  };
  const std::vector<Tensor> alone = results(1), shared = results(3);
  set_num_threads(0);
  for (size_t i = 0; i < alone.size(); ++i) CHECK(same_bits(alone[i], shared[i]));
  CHECK(near(alone[0], matmul(tril(ones({70, 70})), x), 1e-4));
  CHECK(near(alone[1], matmul(x, triu(ones({300, 300}))), 1e-4));
}

TEST_CASE("a row shares its tensor's storage") {
  const Tensor x = reshape(arange(4), {2, 2});
  x[0].assign(x[1] * 2);
  CHECK(values(x) == std::vector<double>{4, 6, 2, 3});
  x.assign(unsqueeze(x[0], 1));
  CHECK(values(x) == std::vector<double>{4, 4, 6, 6});
  static_assert(!std::is_assignable_v<decltype(x[0]), Tensor>);

  const Tensor leaf = ones({2, 2}).requires_grad(true);
  Tape tape;
  tape.backward(sum(leaf[0] + leaf + 2 * leaf[-1]));
  CHECK(values(leaf.grad()) == std::vector<double>{3, 3, 5, 5});
}

TEST_CASE("tensors are made to order") {
  CHECK(values(eye(2, 3, i64)) == std::vector<double>{1, 0, 0, 0, 1, 0});
  CHECK(eye(0).shape() == Shape{0, 0});
  CHECK(same_bits(one_hot(arange(3, i64)), eye(3, i64)));
  const Tensor x = zeros({2, 3}, f64);
  for (const Tensor& y : {zeros_like(x), ones_like(x), full_like(x, 2), rand_like(x), randn_like(x)}) {
    CHECK((y.shape() == x.shape() && y.dtype() == f64));
  }
  const auto [rows, columns] = meshgrid(arange(2), arange(3));
  CHECK(values(3 * rows + columns) == values(arange(6)));
  CHECK(same_bits(meshgrid({arange(2), arange(3)})[0], rows));
  manual_seed(4);
  CHECK(near(mean(bernoulli(tile(floats({0, 0.3, 1}, {3}), {20'000, 1})), 0), {0, 0.3, 1}, 0.01));
  CHECK(values(pad(arange(3), {5, 0}, PadMode::reflect)) == std::vector<double>{1, 0, 1, 2, 1, 0, 1, 2});
}

TEST_CASE("a bad argument names the operation and the shapes") {
  const Tensor x = ones({2, 3}), ids({0, 3}, {2});
  CHECK_FAILS(x[2], "E_CONSTRAINT", "select", "[2, 3]");
  CHECK_FAILS(x[ids], "3 is outside");
  CHECK_FAILS(x[x > 0], "masked_select");
  CHECK_FAILS(eye(-1), "eye");
  CHECK_FAILS(one_hot(ids, 3), "one_hot", "id 3");
  CHECK_FAILS(bernoulli(x * NAN), "bernoulli");
  CHECK_FAILS(meshgrid(x, x), "meshgrid", "[2, 3]");
  CHECK_FAILS(split(x, 0), "split", "[2, 3]");
  CHECK_FAILS(split(x, {1, 1}, 1), "split", "[2, 3]");
  CHECK_FAILS(flip(x, {1, -1}), "flip", "twice");
  CHECK_FAILS(roll(x, {1, 1}, 0), "roll", "[2, 3]");
  CHECK_FAILS(tile(x, {-1}), "tile", "[2, 3]");
  CHECK_FAILS(repeat_interleave(x, ids, 1), "repeat_interleave", "[2, 3]", "[2]");
  CHECK_FAILS(repeat_interleave(x, -ids, 0), "repeat_interleave", "-3");
  CHECK_FAILS(pad(x, {1}), "pad", "[2, 3]");
  CHECK_FAILS(pad(x, {-2, -2}), "pad", "[2, 3]");
  CHECK_FAILS(pad(x, {INT64_MAX, 1}), "pad", "[2, 3]");
  CHECK_FAILS(diag(ones({2, 2, 2})), "diag", "[2, 2, 2]");
  CHECK_FAILS(diagonal(x, 0, 1, -1), "diagonal", "[2, 3]");
  CHECK_FAILS(tril(ids), "tril", "[2]");
  CHECK_FAILS(index_add(x, 1, ids, x), "index_add", "[2, 2]", "[2, 3]");
  CHECK_FAILS(index_add(x, 0, ids, x), "index_add", "3 is outside");
  CHECK_FAILS(scatter_add(x, 0, unsqueeze(ids, 0), x), "scatter_add", "3 is outside");
  CHECK_FAILS(scatter_add(x, 0, zeros({3, 3}, i64), x), "scatter_add", "[3, 3]", "[2, 3]");
  CHECK_FAILS(masked_fill(x, ids, 0), "masked_fill", "[2, 3]", "[2]");
  CHECK_FAILS(sort(x, 2), "sort", "[2, 3]");
  CHECK_FAILS(topk(x, 4), "topk", "[2, 3]");
  CHECK_FAILS(argmin(ones({0})), "argmin", "[0]");
  CHECK_FAILS(searchsorted(x, ones({3, 1})), "searchsorted", "[2, 3]", "[3, 1]");
  CHECK_FAILS(quantile(x, 50), "quantile", "from 0 to 1");
  CHECK_FAILS(cumsum(x, -3), "cumsum", "[2, 3]");
  CHECK_FAILS(norm(ids), "norm", "int64");
  CHECK_FAILS(tan(ids), "tan", "int64");
  CHECK_FAILS(remainder(1, ids), "remainder", "zero");
  CHECK_FAILS(atan2(x, ones({2})), "atan2", "[2, 3]", "[2]");
}

}  // namespace
}  // namespace xtape::testing
