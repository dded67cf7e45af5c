// The tuned loops against plain ones, at sizes that reach their blocks, tails and threads.
#include <cmath>

#include "cases.hpp"

namespace xtape::testing {
namespace {

using Reference = long double (*)(long double);

/// The largest error relative to the true value, in units of the dtype's epsilon. A NaN is infinite.
double worst_error(Tensor (*function)(const Tensor&), Reference reference, const Tensor& x) {
  const std::vector<double> in = values(x), out = values(function(x));
  double worst = 0;
  for (size_t i = 0; i < in.size(); ++i) {
    const long double exact = reference(in[i]), error = std::abs((out[i] - exact) / exact);
    worst = std::isnan(error) ? HUGE_VAL : std::max(worst, static_cast<double>(error));
  }
  return worst / (x.dtype() == f32 ? 0x1p-23 : 0x1p-52);
}

TEST_CASE("the measure of error overlooks neither a NaN nor what came before one") {
  const Reference one = [](long double) { return 1.0L; };
  const auto itself = [](const Tensor& x) { return x; };
  CHECK(worst_error(itself, one, floats({1e9, NAN, 1}, {3})) == HUGE_VAL);
  CHECK(worst_error(itself, one, floats({2, 1}, {2})) == 0x1p23);
  CHECK_FALSE(near(floats({NAN, 1}, {2}), {1, 1}));
}

TEST_CASE("functions are right to the last digits") {
  on_every_instruction_set([] {
    for (DType dtype : {f32, f64}) {
      INFO(dtype);
      const double limit = dtype == f32 ? 87 : 708;
      const Tensor wide = linspace(-limit, limit + 1.7, 4001, dtype), middle = linspace(-6, 6, 4000, dtype);
      CHECK(worst_error(exp, expl, wide) < 1.5);
      CHECK(worst_error(log, logl, exp(wide)) < 1.5);
      CHECK(worst_error(log1p, log1pl, exp(wide)) < 2);
      CHECK(worst_error(sqrt, sqrtl, exp(wide)) < 1);
      CHECK(worst_error(sin, sinl, middle) < 2);
      CHECK(worst_error(cos, cosl, middle) < 2);
      CHECK(worst_error(tanh, tanhl, middle) < 2);
      CHECK(worst_error(erf, erfl, middle) < 2);
      CHECK(worst_error(
                sigmoid, [](long double x) { return 1 / (1 + expl(-x)); }, wide) < 2);
      CHECK(worst_error(
                softplus, [](long double x) { return log1pl(expl(x)); }, wide) < 3);
      CHECK(worst_error(
                silu, [](long double x) { return x / (1 + expl(-x)); }, middle) < 3);
      const Reference exact_gelu = [](long double x) { return x * erfcl(-x / sqrtl(2)) / 2; };
      CHECK(worst_error(gelu, exact_gelu, linspace(-1, 6, 4000, dtype)) < 5);
      CHECK(near(gelu(middle), 0.5 * middle * (1 + erf(middle / std::sqrt(2))), dtype == f32 ? 4e-7 : 1e-15));
      CHECK(near(sin(floats({1e4, -3e6, 0x1p70}, {3}, dtype)),
                 {std::sin(1e4), std::sin(-3e6), std::sin(0x1p70)}, 1e-6));
    }
    CHECK(near(exp(floats({-HUGE_VAL, -200, 89, HUGE_VAL, NAN}, {5})), {0, 0, HUGE_VAL, HUGE_VAL, NAN}, 0));
    CHECK(near(log1p(floats({-2, -1, 1e-30, HUGE_VAL, NAN}, {5})), {NAN, -HUGE_VAL, 0, HUGE_VAL, NAN}));
    CHECK(near(tanh(floats({-HUGE_VAL, 0, 1e30, NAN}, {4})), {-1, 0, 1, NAN}, 0));
    CHECK(near(pow(floats({-2, -2, 0, 0, 1, 2}, {6}), floats({3, 0.3, 0, -1, NAN, 200}, {6})),
               {-8, NAN, 1, HUGE_VAL, 1, HUGE_VAL}, 0));
    CHECK(exp(floats({-100}, {})).item() == std::exp(-100.0F));
    CHECK(
        near(log(floats({0, -1, HUGE_VAL, 0x1p-140}, {4})), {-HUGE_VAL, NAN, HUGE_VAL, -140 * std::log(2)}));
  });
}

Tensor plain_product(const Tensor& a, const Tensor& b) {
  const int64_t m = a.shape()[0], k = a.shape()[1], n = b.shape()[1];
  const std::vector<double> left = values(a), right = values(b);
  std::vector<double> out(m * n);
  for (int64_t i = 0; i < m * k; ++i) {
    const double factor = left[i], *row = right.data() + i % k * n;
    double* sum = out.data() + i / k * n;
    for (int64_t j = 0; j < n; ++j) sum[j] += factor * row[j];
  }
  return {out, {m, n}};
}

TEST_CASE("products in every layout agree with three plain loops") {
  for (const Shape& size :
       {Shape{1, 70, 33}, Shape{2, 5, 1}, Shape{7, 1, 65}, Shape{13, 300, 17}, Shape{53, 64, 270},
        Shape{300, 20, 24}, Shape{101, 530, 80}, Shape{600, 33, 9}, Shape{5, 410, 333}}) {
    INFO("rows, inputs, outputs: " << size);
    manual_seed(1);
    const Tensor x = randn({size[0], size[1]}, f64) / 4, w = randn({size[2], size[1]}, f64) / 4,
                 b = randn({size[2]}, f64);
    manual_seed(7);
    const Tensor g = (0.5 + rand({size[0], size[2]})).to(f64);
    const std::vector<Tensor> expected = {plain_product(x, transpose(w)) + b, plain_product(g, w),
                                          plain_product(transpose(g), x), sum(g, 0)};
    on_every_instruction_set([&] {
      for (DType dtype : {f32, f64}) {
        const double tolerance = dtype == f32 ? 3e-5 : 1e-13;
        check_all_near(
            value_and_gradients([](auto& v) { return linear(v[0], v[1], v[2]); }, {x, w, b}, dtype), expected,
            tolerance);
        check_all_near(value_and_gradients([](auto& v) { return matmul(v[0], transpose(v[1])) + v[2]; },
                                           {x, w, b}, dtype),
                       expected, tolerance);
      }
    });
  }
}

TEST_CASE("large products agree with their own parts") {
  manual_seed(2);
  const std::vector<Tensor> inputs = {randn({1030, 1025}) / 8, randn({1027, 1025}) / 8, randn({1027})};
  const Function in_parts = [](auto& v) {
    std::vector<Tensor> parts;
    for (const Tensor& rows : chunk(v[0], 5)) parts.push_back(linear(rows, v[1], v[2]));
    return concat(parts);
  };
  check_all_near(value_and_gradients([](auto& v) { return linear(v[0], v[1], v[2]); }, inputs, f32),
                 value_and_gradients(in_parts, inputs, f32), 1e-4);
}

/// Fused operations on inputs large enough to be cut into blocks and shared among threads.
std::vector<std::pair<Function, std::vector<Tensor>>> large_cases() {
  manual_seed(5);
  const Tensor x = randn({3, 171, 37}), classes = randint(0, 37, {3, 171}), ids = randint(0, 50, {900});
  const Tensor mask = where(less(rand({70, 70}), 0.3), -HUGE_VAL, randn({70, 70})), lengths({70, 33, 0}, {3});
  return {
      {[](auto& v) { return fused_linear_pair(v[0], v[1], v[2], v[3], v[4], Activation::gelu, 0.1); },
       {x, randn({75, 37}) / 6, randn({75}), randn({37, 75}) / 8, randn({37})}},
      {[](auto& v) { return feedforward(v[0], v[1], v[2]); },
       {randn({20, 400}), randn({400, 401}) / 20, randn({401, 9}) / 20}},
      {[](auto& v) { return layer_norm(v[0], v[1], v[2]); }, {x, randn({37}), randn({37})}},
      {[](auto& v) { return rms_norm(v[0], v[1], 1e-6); }, {randn({9, 5000}), randn({5000})}},
      {[](auto& v) { return softmax(v[0]) + log_softmax(v[0]); }, {x}},
      {[=](auto& v) { return cross_entropy(v[0], classes); }, {x}},
      {[](auto& v) { return 1e4 * (mse_loss(v[0], v[1]) + l1_loss(v[0], v[1]) + huber_loss(v[0], v[1])); },
       {x, randn(x.shape())}},
      {[](auto& v) { return batch_norm(v[0], v[1], v[2]).y; }, {flatten(x, 0, 1), randn({37}), randn({37})}},
      {[=](auto& v) { return index_select(v[0], 1, ids); }, {randn({3, 50, 11})}},
      {[=](auto& v) { return gather(v[0], 0, classes); }, {randn({37, 171})}},
      {[=](auto& v) { return embedding(ids, v[0]); }, {randn({50, 200})}},
      {[](auto& v) { return sum(sin(v[0]), 0) / 100 + mean(v[0]); }, {randn({700, 300})}},
      {[=](auto& v) {
         return self_attention(v[0], 2, {mask.to(v[0].dtype()), lengths, 0.1, true});
       },
       {randn({3, 70, 96})}},
      {[](auto& v) { return self_attention(v[0], 1, {.dropout = 0.1, .causal = true}); },
       {randn({1, 530, 15})}},
      {[](auto& v) { return attention(v[0], v[1], v[2]); },
       {randn({1, 2, 260, 4}), randn({1, 2, 9, 4}), randn({1, 2, 9, 3})}},
      // Heads wide enough that their weights are kept.
      {[=](auto& v) {
         return self_attention(v[0], 1, {mask.to(v[0].dtype()), lengths, 0.1, true});
       },
       {randn({3, 70, 150})}},
      {[](auto& v) { return attention(v[0], v[1], v[2], {.causal = true, .first_query = 0}); },
       {randn({1, 2, 50, 8}), randn({1, 2, 140, 8}), randn({1, 2, 140, 8})}},
      {[](auto& v) {
         return attention(v[0], v[1], v[2], {.dropout = 0.1, .causal = true, .first_query = 45});
       },
       {randn({1, 1, 270, 5}), randn({1, 1, 315, 5}), randn({1, 1, 315, 3})}},
      {[](auto& v) { return attention(v[0], v[1], v[2], {.dropout = 0.1}); },
       {randn({1, 3, 41, 9}), randn({1, 3, 290, 9}), randn({1, 3, 290, 20})}},
  };
}

TEST_CASE("fused kernels agree with their definitions") {
  for (const auto& each : large_cases()) {
    INFO(each.second[0].shape());
    const std::vector<Tensor> defined =
        value_and_gradients(each.first, each.second, f64, {.higher_order = true});
    on_every_instruction_set([&] {
      check_all_near(value_and_gradients(each.first, each.second, f64), defined, 1e-11);
      check_all_near(value_and_gradients(each.first, each.second, f32), defined, 1e-4);
    });
  }
}

TEST_CASE("results have the same bits on any number of threads", "[threads]") {
  auto cases = large_cases();
  cases.push_back({[](auto& v) { return linear(v[0], v[1]); }, {randn({1024, 1030}), randn({1025, 1030})}});
  cases.push_back({[](auto& v) { return linear(v[0], v[1]); }, {randn({2, 900}), randn({700, 900})}});
  cases.push_back({[](auto& v) { return linear(v[0], v[1]); }, {randn({37, 259}), randn({1531, 259})}});
  for (const auto& [function, inputs] : cases) {
    set_num_threads(1);
    const std::vector<Tensor> alone = value_and_gradients(function, inputs, f32);
    for (int threads : {2, 3, 16}) {
      set_num_threads(threads);
      const std::vector<Tensor> shared = value_and_gradients(function, inputs, f32);
      for (size_t i = 0; i < alone.size(); ++i) CHECK(same_bits(shared[i], alone[i]));
    }
  }
  set_num_threads(0);
}

TEST_CASE("elementwise gives the same on a tensor of any length") {
  for (int64_t length : {1, 7, 33, 100'003}) {
    const std::vector<Tensor> results = value_and_gradients(
        [](auto& x) { return elementwise(x[0], [](auto& v) { return v / (1 + abs(v)); }); },
        {full({length}, 0.5)}, f32);
    manual_seed(7);
    check_all_near(results, {full({length}, 1.0 / 3), (0.5 + rand({length})) / 2.25}, 1e-6);
  }
  const Function scaled = [](auto& x) { return elementwise(x[0], [&](auto& v) { return v * x[1]; }); };
  CHECK(value_and_gradients(scaled, {ones({50'000}), ones({})}, f32)[2].item() ==
        Approx(50'000).epsilon(0.01));
}

}  // namespace
}  // namespace xtape::testing
