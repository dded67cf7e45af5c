// Inputs at the edges of the number range, and wrong ones.
#include <cmath>

#include "cases.hpp"

namespace xtape::testing {
namespace {

/// The value, and the gradient of its sum.
std::pair<Tensor, Tensor> with_slope(const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
                                     TapeOptions options = {}) {
  Tape tape(options);
  const Tensor y = function(x.requires_grad(true));
  return {y, tape.gradient(y, {x})[0]};
}

void on_kernels_and_definitions(const std::function<void(TapeOptions)>& body) {
  on_every_instruction_set([&] {
    body({});
    body({.higher_order = true});
  });
}

TEST_CASE("cross-entropy survives extreme logits and ignored rows") {
  on_kernels_and_definitions([](TapeOptions options) {
    const auto loss = [&](const std::vector<double>& logits, int64_t label) {
      return with_slope([&](auto& x) { return cross_entropy(x, Tensor({label}, {1})); },
                        floats(logits, {1, logits.size()}), options);
    };
    for (int64_t label : {0, 1}) CHECK(near(loss({1e8, 1e8}, label).first, {0.693147}));
    CHECK(near(loss({0, -HUGE_VAL, 0}, 2).first, {0.693147}));
    CHECK(near(loss({0, -HUGE_VAL, 0}, 2).second, {0.5, 0, -0.5}));
    CHECK(near(loss({-HUGE_VAL, 2}, -100).first, {0}, 0));
    CHECK(near(loss({-HUGE_VAL, 2}, -100).second, {0, 0}, 0));
  });
}

TEST_CASE("activations stay finite far out") {
  on_kernels_and_definitions([](TapeOptions options) {
    for (DType dtype : {f32, f64}) {
      const Tensor x = floats({-1e30, -1e20, -90, -13.24, 90, 1e20, 1e30}, {7}, dtype);
      for (auto function : {silu, softplus, quick_gelu, gelu, gelu_tanh}) {
        const auto [y, slope] = with_slope(function, x, options);
        CHECK(near(y, {0, 0, 0, 0, 90, 1e20, 1e30}, 1e-4));
        CHECK(near(slope, {0, 0, 0, 0, 1, 1, 1}, 1e-4));
      }
      CHECK(near(sigmoid(x), {0, 0, 0, 0, 1, 1, 1}));
      CHECK(near(with_slope(sigmoid, x, options).second, zeros({7})));
    }
  });
}

TEST_CASE("a NaN is never dropped") {
  on_every_instruction_set([] {
    for (int64_t position : {0, 5, 40, 66}) {
      const Tensor x = where(equal(arange(67), position), NAN, 1), one = ones({});
      for (const Tensor& y :
           {relu(x), leaky_relu(x), clamp(x, 0, 2), maximum(x, one), maximum(one, x), minimum(x, one),
            minimum(one, x), amax(x), amin(x), amax(stack({x, x}, 1), 0), softplus(x), gelu(x), softmax(x)}) {
        CHECK(std::isnan(sum(y).item()));
      }
    }
  });
}

TEST_CASE("reductions and norms keep their digits") {
  on_kernels_and_definitions([](TapeOptions options) {
    Tape tape(options);
    CHECK(near(layer_norm(floats({40000, 40001, 40002, 40003}, {4})), {-1.3416, -0.4472, 0.4472, 1.3416},
               1e-4));
    CHECK(amax(floats({-10}, {1})).item() == -10);
    const Tensor x = floats({0, 0.5}, {2}).requires_grad(true);
    tape.backward(log_softmax(x), floats({0.1, 0.9}, {2}));
    CHECK(near(x.grad(), {-0.27754, 0.27754}));
  });
  const Tensor many = ones({1 << 25});
  CHECK(mean(many).item() == 1);
  CHECK(values(mean(reshape(many, {-1, 2}), 0)) == std::vector<double>{1, 1});
  CHECK(l2_norm(full({100}, 1e20)) == Approx(1e21));
  CHECK(l2_norm(full({100}, 1e-30)) * 1e29 == Approx(1));
  CHECK(all_finite(full({100}, 3e38)));
}

TEST_CASE("a zero slope stops an infinite gradient") {
  on_kernels_and_definitions([](TapeOptions options) {
    const Tensor x = floats({-1, 4}, {2});
    CHECK(near(with_slope([](auto& v) { return sqrt(relu(v)); }, x, options).second, {0, 0.25}));
    CHECK(near(with_slope([](auto& v) { return sqrt(maximum(v, 0)); }, x, options).second, {0, 0.25}));
    CHECK(near(with_slope([](auto& v) { return pow(v, 0); }, zeros({1}), options).second, {0}));
    CHECK(near(with_slope([](auto& v) { return pow(0, v); }, ones({1}), options).second, {0}));
  });
}

TEST_CASE("a query that sees no key gives zeros") {
  on_kernels_and_definitions([](TapeOptions options) {
    const Tensor mask = floats({0, 0, -HUGE_VAL, -HUGE_VAL}, {2, 2});
    const auto [y, slope] =
        with_slope([&](auto& x) { return self_attention(x, 1, {.mask = mask}); }, randn({1, 2, 6}), options);
    CHECK(near(slice(y, 1, 1, 2), {0, 0}, 0));
    CHECK(all_finite(slope));
  });
}

TEST_CASE("gradients add where an element is used twice") {
  const Tensor twice({1, 1}, {2});
  CHECK(near(with_slope([&](auto& x) { return embedding(twice, x); }, ones({2, 1})).second, {0, 2}));
  CHECK(near(with_slope([&](auto& x) { return index_select(x, 0, twice); }, ones({2})).second, {0, 2}));
  CHECK(near(with_slope([&](auto& x) { return gather(x, 0, twice); }, ones({2})).second, {0, 2}));
  CHECK(near(with_slope([](auto& x) { return x * x + (x + x); }, full({1}, 3)).second, {8}));
  CHECK(near(with_slope([](auto& x) { return x + zeros({2, 1, 4}); }, ones({3, 1})).second, full({3, 1}, 8)));
}

TEST_CASE("wrong arguments are named") {
  const Tensor x = ones({2, 3}), ids({0, 7}, {2});
  CHECK_FAILS(x + ones({4}), "E_CONSTRAINT: add", "[2, 3]", "[4]");
  CHECK_FAILS(x * x.to(f64), "E_CONSTRAINT", "float32", "float64");
  CHECK_FAILS(ids / 255.0, "E_CONSTRAINT", "int64");
  CHECK_FAILS(ids * 0.5, "E_CONSTRAINT", "0.5");
  CHECK_FAILS(ids.requires_grad(true), "E_CONSTRAINT", "int64");
  CHECK_FAILS(full({1}, NAN).to(i64), "E_CONSTRAINT", "nan");
  CHECK_FAILS(mse_loss(ones({4}), ones({4, 1})), "E_CONSTRAINT", "[4]", "[4, 1]");
  CHECK_FAILS(cross_entropy(x, ids), "E_CONSTRAINT", "class 7", "[0, 3)");
  CHECK_FAILS(cross_entropy(x, ones({2})), "E_CONSTRAINT", "int64");
  CHECK_FAILS(embedding(-ids, x), "E_CONSTRAINT", "token id -7", "[0, 2)");
  CHECK_FAILS(gather(x, 0, ids), "E_CONSTRAINT", "rank");
  CHECK_FAILS(matmul(x, x), "E_CONSTRAINT", "[2, 3] by [2, 3]");
  CHECK_FAILS(linear(x, ones({5, 4})), "last axis is 3", "[5, 4] takes 4");
  CHECK_FAILS(feedforward(x, ones({3, 4}), ones({4, 2}), ones({5})), "bias is [5]");
  CHECK_FAILS(layer_norm(x, ones({2})), "weight is [2]");
  CHECK_FAILS(self_attention(ones({1, 2, 30}), 4), "4 heads do not divide the width 10");
  CHECK_FAILS(self_attention(ones({2, 2, 3}), 1, {.lengths = ids}), "length 7");
  CHECK_FAILS(sum(x, 2), "axis 2", "[2, 3]");
  CHECK_FAILS(sum(x, {1, -1}), "twice");
  CHECK_FAILS(amax(ones({0})), "no elements");
  CHECK_FAILS(reshape(x, {4, -1}), "cannot reshape");
  CHECK_FAILS(concat({x, ones({2, 4})}), "[2, 4]");
  CHECK_FAILS(dropout(x, 1), "below 1");
  CHECK_FAILS(parse_activation("gleu"), "gleu", "gelu_tanh");
  CHECK_FAILS(x.item(), "one element");
  CHECK_FAILS(x.assign(ones({4})), "[4]");
  CHECK_FAILS(x.grad() + 1, "undefined");
  CHECK_FAILS(Tensor({1, 2, 3}, {2}), "2 values");
  CHECK_FAILS(zeros({-1}), "negative");
  CHECK_FAILS(zeros({1, 1, 1, 1, 1, 1, 1, 1, 1}), "8 axes");
  CHECK_FAILS(zeros({1LL << 40, 1LL << 40}), "64 bits");
  CHECK_FAILS(zeros({1LL << 50}), "memory limit");
}

}  // namespace
}  // namespace xtape::testing
