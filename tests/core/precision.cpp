// Products in bfloat16, against float64 on operands that are rounded here. Where the processor has the
// instruction, it is one of the instruction sets.
#include <cfloat>
#include <cmath>

#include "cases.hpp"

namespace xtape::testing {
namespace {

struct InBfloat16 {
  InBfloat16() { set_product_precision(Precision::bfloat16); }
  ~InBfloat16() { set_product_precision(Precision::float32); }
};

/// To 8 significant bits, with ties to even.
Tensor rounded(const Tensor& x) {
  std::vector<double> all = values(x);
  for (double& number : all) {
    int exponent = 0;
    const double mantissa = std::frexp(number, &exponent);
    number = std::ldexp(std::nearbyint(mantissa * 256), exponent - 8);
  }
  return floats(all, x.shape(), x.dtype());
}

/// The value and the gradients for a seed of random numbers. With `round`, inputs and seed are rounded first.
std::vector<Tensor> both_ways(const Function& function, const std::vector<Tensor>& given, DType dtype,
                              bool round) {
  const auto prepared = [&](const Tensor& x) { return (round ? rounded(x) : x.clone()).to(dtype); };
  std::vector<Tensor> inputs;
  inputs.reserve(given.size());
  for (const Tensor& x : given) inputs.push_back(prepared(x).requires_grad(true));
  manual_seed(3);
  Tape tape;
  std::vector<Tensor> results = {function(inputs)};
  tape.backward(results[0], prepared(randn(results[0].shape()) / 4));
  for (const Tensor& x : inputs) results.push_back(x.grad());
  return results;
}

void check_rounds_operands(const Function& bilinear, const Tensor& a, const Tensor& b) {
  INFO(a.shape() << " with " << b.shape());
  const std::vector<Tensor> expected = both_ways(bilinear, {a, b}, f64, true);
  const InBfloat16 precision;
  on_every_instruction_set([&] { check_all_near(both_ways(bilinear, {a, b}, f32, false), expected, 2e-5); });
}

TEST_CASE("bfloat16 products round both operands, in every layout, and add in float32") {
  manual_seed(1);
  for (const Shape& size :
       {Shape{1, 70, 33}, Shape{2, 5, 1}, Shape{7, 1, 65}, Shape{13, 1031, 17}, Shape{53, 64, 270},
        Shape{600, 33, 9}, Shape{101, 513, 80}, Shape{5, 410, 333}, Shape{41, 523, 261}}) {
    const Tensor x = randn({size[0], size[1]}) / 4, w = randn({size[2], size[1]}) / 4;
    check_rounds_operands([](auto& v) { return linear(v[0], v[1]); }, x, w);
    check_rounds_operands([](auto& v) { return matmul(v[0], v[1]); }, x, transpose(w));
  }
  check_rounds_operands([](auto& v) { return matmul(v[0], v[1]); }, randn({9, 3, 5}), randn({9, 5, 4}));
  check_rounds_operands([](auto& v) { return matmul(v[0], v[1]); }, randn({40, 51}), randn({51}));
}

TEST_CASE("so do convolutions") {
  manual_seed(2);
  const Tensor x = randn({2, 9, 8, 6});
  check_rounds_operands([](auto& v) { return conv2d(v[0], v[1], {}, 2, 1); }, x, randn({11, 6, 3, 3}));
  check_rounds_operands([](auto& v) { return conv2d(v[0], v[1], {}, {.groups = 6}); }, x,
                        randn({6, 1, 3, 2}));
  check_rounds_operands([](auto& v) { return conv_transpose2d(v[0], v[1], {}, 2); }, x, randn({6, 4, 3, 3}));
}

TEST_CASE("so do attention and recurrences") {
  manual_seed(3);
  const Function attend = [](auto& v) { return attention(v[0], v[1], v[2]); };
  const Function lstm = [](auto& v) {
    return recurrence(RecurrentCell::lstm, v[0], {v[1], v[2]}, {.first = {v[3]}}).output;
  };
  const Tensor keys = randn({1, 2, 45, 7}), w_ih = randn({76, 3}) / 2, w_hh = randn({76, 19}) / 4;
  // These inputs are used only as operands, so rounding them beforehand must change nothing.
  const std::vector<std::pair<Function, std::vector<Tensor>>> cases = {
      {attend, {randn({1, 2, 37, 7}), keys, randn(keys.shape())}},
      {attend, {randn({1, 2, 1, 7}), keys, randn(keys.shape())}},
      {lstm, {randn({9, 5, 3}), w_ih, w_hh, randn({9, 19})}},
      {lstm, {randn({1, 5, 3}), w_ih, w_hh, randn({1, 19})}},
      {lstm, {randn({2, 1, 3}), w_ih, w_hh, randn({2, 19})}}};
  for (const auto& each : cases) {
    INFO(each.second[0].shape());
    const std::vector<Tensor> exact = both_ways(each.first, each.second, f64, false);
    const InBfloat16 precision;
    on_every_instruction_set([&] {
      const std::vector<Tensor> results = both_ways(each.first, each.second, f32, false);
      check_all_near(results, exact, 2e-2);
      CHECK(same_bits(results[0], both_ways(each.first, each.second, f32, true)[0]));
    });
  }
}

TEST_CASE("rounding to bfloat16 takes ties to even, and keeps what is not finite") {
  const InBfloat16 precision;
  const std::vector<double> given = {1 + 0x1p-8, 1 + 0x3p-8, -1 - 0x1p-8 - 0x1p-23, FLT_MAX, -HUGE_VAL,
                                     NAN,        0},
                            expected = {1, 1 + 0x1p-6, -1 - 0x1p-7, HUGE_VAL, -HUGE_VAL, NAN, 0};
  const Tensor column = floats(given, {7, 1}), small = full({7, 1}, 0x1p-40);
  on_every_instruction_set([&] {
    // Beside another number, a zero has the bits of a denormal, and an infinity those of a NaN.
    for (const int64_t width : {1, 5}) {
      for (const Tensor& pairs : {concat({column, small}, 1), concat({small, column}, 1)}) {
        const Tensor sums = matmul(pairs, ones({2, width}));
        CHECK(near(select(sums, 1, 0), expected, 1e-9));
        CHECK(values(sums).back() == 0x1p-40);
      }
    }
  });
}

TEST_CASE("bfloat16 leaves biases and float64 alone") {
  manual_seed(4);
  const Tensor a = randn({70, 70}), b = randn({70, 9}), bias = randn({70});
  const Tensor in_double = matmul(a.to(f64), b.to(f64));
  const InBfloat16 precision;
  CHECK(product_precision() == Precision::bfloat16);
  CHECK(same_bits(linear(zeros({5, 70}), a, bias)[4], bias));
  CHECK(same_bits(matmul(a.to(f64), b.to(f64)), in_double));
}

TEST_CASE("bfloat16 products have the same bits on any number of threads", "[threads]") {
  const InBfloat16 precision;
  const Function block = [](auto& v) { return feedforward(v[0], v[1], v[2]); };
  const std::vector<Tensor> inputs = {randn({131, 301}), randn({301, 611}) / 17, randn({611, 35}) / 25};
  set_num_threads(1);
  const std::vector<Tensor> alone = both_ways(block, inputs, f32, false);
  for (const int threads : {2, 6, 16}) {
    set_num_threads(threads);
    check_all_near(both_ways(block, inputs, f32, false), alone, 0);
  }
  set_num_threads(0);
}

}  // namespace
}  // namespace xtape::testing
