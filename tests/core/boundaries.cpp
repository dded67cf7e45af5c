// Values and slopes at the points where a formula changes or a type runs out of digits.
#include <cmath>
#include <limits>

#include "cases.hpp"

namespace xtape::testing {
namespace {

std::vector<int64_t> integers(const Tensor& x) { return {x.data<int64_t>(), x.data<int64_t>() + x.size()}; }

TEST_CASE("clamp between tensors has PyTorch's slopes at its bounds") {
  const Tensor x = floats({1, 2, 0, 3, 1, 2, 0, 1}, {8}).requires_grad(true);
  const Tensor low = floats({1, 1, 1, 1, 1, 1, 2, 2}, {8}).requires_grad(true);
  const Tensor high = floats({2, 2, 2, 2, 1, 1, 1, 1}, {8}).requires_grad(true);
  Tape tape;
  const Tensor y = clamp(x, low, high);
  CHECK(near(y, {1, 2, 1, 2, 1, 1, 1, 1}, 0));
  const std::vector<Tensor> slopes = tape.gradient(y, {x, low, high});
  CHECK(near(slopes[0], {1, 1, 0, 0, 1, 0, 0, 0}, 0));
  CHECK(near(slopes[1], {0, 0, 1, 0, 0, 0, 0, 0}, 0));
  CHECK(near(slopes[2], {0, 0, 0, 1, 0, 1, 1, 1}, 0));
  CHECK(near(tape.gradient(clamp(x, 1, full({}, 2)), {x})[0], {1, 1, 0, 0, 1, 1, 0, 1}, 0));
}

TEST_CASE("the mixed derivative of a power is the same in either order") {
  const Tensor a = floats({4, 4, 0.5}, {3}, f64).requires_grad(true);
  const Tensor b = floats({0, 1, 0}, {3}, f64).requires_grad(true);
  Tape tape({.higher_order = true});
  const std::vector<Tensor> slopes = tape.gradient(pow(a, b), {a, b});
  const std::vector<double> mixed = {0.25, 1 + std::log(4), 2};  // aᵇ⁻¹ (1 + b log a)
  CHECK(near(tape.gradient(slopes[0], {b})[0], mixed, 1e-14));
  CHECK(near(tape.gradient(slopes[1], {a})[0], mixed, 1e-14));

  const Tensor tiny = floats({0, 1e-320}, {2}, f64).requires_grad(true);
  CHECK(near(tape.gradient(pow(tiny, leaf(0)), {tiny})[0], {0, 0}, 0));
}

TEST_CASE("a value normalised by itself alone has no slope") {
  manual_seed(0);
  const Tensor x = randn({50, 1}), one = randn({1}), many = randn({50});
  on_every_instruction_set([&] {
    const Function by_row = [](auto& v) { return layer_norm(v[0], v[1], v[1]); };
    const Function by_column = [](auto& v) { return batch_norm(transpose(v[0]), v[1], v[1]).y; };
    CHECK(near(value_and_gradients(by_row, {x, one}, f32)[1], zeros({50, 1}), 0));
    CHECK(near(value_and_gradients(by_column, {x, many}, f32)[1], zeros({50, 1}), 0));
  });
}

TEST_CASE("every int64 is made exactly") {
  constexpr int64_t odd = (int64_t{1} << 53) + 1, most = std::numeric_limits<int64_t>::max();
  CHECK(integers(full({2}, odd, i64)) == std::vector{odd, odd});
  CHECK(integers(full({}, most, i64)) == std::vector{most});
  CHECK(integers(arange(odd, odd + 3, i64)) == std::vector{odd, odd + 1, odd + 2});
  CHECK(integers(arange(-most, most, most - 1, i64)) == std::vector<int64_t>{-most, -1, most - 2});
  CHECK(integers(linspace(odd + 4, odd, 3, i64)) == std::vector{odd + 4, odd + 2, odd});
  CHECK(integers(Tensor(std::vector<uint64_t>{most}, {1})) == std::vector{most});

  constexpr uint64_t beyond = uint64_t{1} << 63;
  CHECK_FAILS(Tensor(std::vector<uint64_t>{1, beyond}, {2}), "E_CONSTRAINT", "9223372036854775808");
  CHECK_FAILS(full({}, beyond, i64), "E_CONSTRAINT");
}

TEST_CASE("causal attention to more keys than queries must say where the queries stand") {
  manual_seed(0);
  const Tensor q = randn({2, 2, 75, 4}), k = randn({2, 2, 75, 4}), v = randn({2, 2, 75, 3});
  const Tensor whole = attention(q, k, v, {.causal = true});
  for (const int64_t first : {0, 1, 33, 70}) {
    const Tensor some = slice(q, 2, first, first + 40);
    CHECK(near(attention(some, k, v, {.causal = true, .first_query = first}),
               slice(whole, 2, first, first + 40)));
  }
  const Tensor last = slice(q, 2, 74, 75);
  CHECK_FAILS(attention(last, k, v, {.causal = true}), "E_CONSTRAINT", ".first_query: 74");
  CHECK_FAILS(attention(last, k, v, {.causal = true, .first_query = -1}), "E_CONSTRAINT", "from 0");
  CHECK_FAILS(attention(last, k, v, {.first_query = 74}), "E_CONSTRAINT", ".causal");
}

TEST_CASE("a comparison's result hides keys as .visible, and is refused as .mask") {
  manual_seed(0);
  const Tensor qkv = randn({2, 5, 12}), bias = randn({5, 5});
  for (DType dtype : {f32, i64}) {
    const Tensor past = less(arange(5, dtype), reshape(arange(1, 6, dtype), {5, 1}));
    CHECK_FAILS(self_attention(qkv, 2, {.mask = past}), "E_CONSTRAINT", ".visible");
    for (bool check_finite : {false, true}) {
      Tape tape({.check_finite = check_finite});
      CHECK(near(self_attention(qkv, 2, {.visible = past}), self_attention(qkv, 2, {.causal = true})));
      CHECK(near(self_attention(qkv, 2, {.mask = bias, .visible = past}),
                 self_attention(qkv, 2, {.mask = bias, .causal = true})));
    }
  }
  CHECK(near(self_attention(qkv, 2, {.mask = zeros({5, 5})}), self_attention(qkv, 2)));
}

}  // namespace
}  // namespace xtape::testing
