// Every operation against finite differences, on seeded random shapes.
#include "cases.hpp"

namespace xtape::testing {
namespace {

/// First derivatives in float64, float32 against float64, the kernel against the definition that a
/// higher-order tape runs, and second derivatives.
void check_derivatives(const std::string& name, const Function& function, const std::vector<Tensor>& inputs) {
  std::string shapes;
  for (const Tensor& x : inputs) shapes += ' ' + to_string(x.shape());
  INFO(name << shapes);
  CHECK(gradcheck(function, inputs));
  const std::vector<Tensor> exact = value_and_gradients(function, inputs, f64);
  check_all_near(value_and_gradients(function, inputs, f32), exact, 2e-4);
  check_all_near(value_and_gradients(function, inputs, f64, {.higher_order = true}), exact, 1e-11);

  // The second derivative along a random direction, against a difference of first derivatives.
  std::vector<Tensor> directions = inputs;
  for (Tensor& x : directions) x = randn(x.shape(), f64);
  const auto gradients_at = [&](double shift, bool again) {
    std::vector<Tensor> xs;
    xs.reserve(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      xs.push_back((inputs[i] + shift * directions[i]).requires_grad(true));
    manual_seed(3);
    Tape tape({.higher_order = again});
    const std::vector<Tensor> first = tape.gradient(sin(function(xs)), xs);
    Tensor along = zeros({}, f64);
    for (size_t i = 0; i < xs.size(); ++i) along += sum(first[i] * directions[i]);
    return again ? tape.gradient(along, xs) : first;
  };
  const std::vector<Tensor> second = gradients_at(0, true), above = gradients_at(1e-7, false),
                            below = gradients_at(-1e-7, false);
  for (size_t i = 0; i < inputs.size(); ++i) CHECK(near(second[i], (above[i] - below[i]) / 2e-7, 2e-5));
}

void on_random_shapes(const std::function<void(Sizes&)>& body) {
  on_every_instruction_set([&] {
    for (uint64_t seed = 0; seed < 12; ++seed) {
      Sizes sizes(seed);
      body(sizes);
    }
  });
}

Tensor normal(const Shape& shape) { return randn(shape, f64); }
Tensor positive(const Shape& shape) { return 0.5 + rand(shape, f64); }

// clang-format off
#define CHECK_DERIVATIVES(expression, ...) \
  check_derivatives(#expression, [&](const std::vector<Tensor>& x) { return expression; }, {__VA_ARGS__})
// clang-format on

TEST_CASE("gradients of functions of one element") {
  on_random_shapes([](Sizes& sizes) {
    const Shape shape = sizes.shape();
    using Unary = Tensor (*)(const Tensor&);
    for (Unary f : std::vector<Unary>{exp, abs, sin, cos, tanh, erf, sigmoid, softplus, operator-}) {
      CHECK_DERIVATIVES(f(x[0]), normal(shape));
    }
    for (Unary f : std::vector<Unary>{log, log1p, sqrt}) CHECK_DERIVATIVES(f(x[0]), positive(shape));
    for (Activation activation : all_activations())
      CHECK_DERIVATIVES(activate(x[0], activation), 2 * normal(shape));
    for (double exponent : {0.0, 1.0, 2.0, 3.0, 0.5, -0.5, -1.0, 1.7})
      CHECK_DERIVATIVES(pow(x[0], exponent), positive(shape));
    CHECK_DERIVATIVES(leaky_relu(x[0], 0.2), normal(shape));
    CHECK_DERIVATIVES(clamp(x[0], -0.5, 0.7), normal(shape));
    CHECK_DERIVATIVES(dropout(x[0], 0.3), normal(shape));
    CHECK_DERIVATIVES(x[0].clone(), normal(shape));
    CHECK_DERIVATIVES(x[0].to(f64), normal(shape));
    CHECK_DERIVATIVES(elementwise(x[0], [](auto& v) { return v / (1 + abs(v)); }), normal(shape));
  });
}

TEST_CASE("gradients of broadcast arithmetic") {
  on_random_shapes([](Sizes& sizes) {
    const Shape full = sizes.shape(), a = sizes.narrowed(full), b = sizes.narrowed(full);
    const Tensor condition = randint(0, 2, sizes.narrowed(full));
    CHECK_DERIVATIVES(x[0] + x[1], normal(a), normal(b));
    CHECK_DERIVATIVES(x[0] - x[1], normal(a), normal(b));
    CHECK_DERIVATIVES(x[0] * x[1], normal(a), normal(b));
    CHECK_DERIVATIVES(x[0] / x[1], normal(a), positive(b));
    CHECK_DERIVATIVES(pow(x[0], x[1]), positive(a), normal(b));
    CHECK_DERIVATIVES(pow(2, x[0]) + 3 / (5 - x[0]), positive(a));
    CHECK_DERIVATIVES(minimum(x[0], x[1]), normal(a), normal(b));
    CHECK_DERIVATIVES(maximum(x[0], x[1]), normal(a), normal(b));
    CHECK_DERIVATIVES(where(condition, x[0], x[1]), normal(a), normal(b));
    CHECK_DERIVATIVES(broadcast_to(x[0], full), normal(a));
  });
}

TEST_CASE("gradients of reductions") {
  on_random_shapes([](Sizes& sizes) {
    const Shape any = sizes.shape(1), shape = sizes.shape(1, 1);
    const int64_t axis = sizes.between(-shape.size(), shape.size() - 1);
    const bool keep = sizes.between(0, 1);
    CHECK_DERIVATIVES(sum(x[0], 0, keep), normal(any));
    for (const Axes& axes : {Axes{}, Axes{axis}, shape.size() == 3 ? Axes{0, 2} : Axes{0}}) {
      for (auto reduce : {sum, mean, amax, amin, logsumexp})
        CHECK_DERIVATIVES(reduce(x[0], axes, keep), normal(shape));
      CHECK_DERIVATIVES(var(x[0], axes, keep, 0.5), normal(shape));
    }
    for (auto f : {softmax, log_softmax}) {
      CHECK_DERIVATIVES(f(x[0], axis), normal(shape));
      CHECK_DERIVATIVES(f(x[0], -1), normal(any));
    }
  });
}

TEST_CASE("gradients of operations that move elements") {
  on_random_shapes([](Sizes& sizes) {
    const Shape shape = sizes.shape(2), filled = sizes.shape(1, 1);
    const int64_t axis = sizes.between(0, shape.size() - 1), other = sizes.between(0, filled.size() - 1);
    CHECK_DERIVATIVES(reshape(x[0], {shape.elements()}), normal(shape));
    CHECK_DERIVATIVES(squeeze(unsqueeze(flatten(x[0], axis), 1)), normal(shape));
    CHECK_DERIVATIVES(transpose(x[0], axis, -1), normal(shape));
    CHECK_DERIVATIVES(permute(x[0], {2, 0, 3, 1}), normal({2, 3, 2, 5}));
    CHECK_DERIVATIVES(concat({x[0], x[1], x[0]}, axis), normal(shape), normal(shape.with(axis, 2)));
    CHECK_DERIVATIVES(stack({x[0], x[1]}, axis), normal(shape), normal(shape));
    CHECK_DERIVATIVES(slice(x[0], axis, 1, 4) * slice(x[0], axis, 1, 4), normal(shape));
    CHECK_DERIVATIVES(chunk(x[0], 2, axis).back(), normal(shape));
    const Tensor picks = randint(0, filled[other], {5}),
                 index = randint(0, filled[other], filled.with(other, 4));
    CHECK_DERIVATIVES(index_select(x[0], other, picks), normal(filled));
    CHECK_DERIVATIVES(gather(x[0], other, index), normal(filled));
    const Tensor ids = randint(0, 3, {2, 4});
    CHECK_DERIVATIVES(embedding(ids, x[0]), normal({3, shape.back()}));
  });
}

TEST_CASE("gradients of products") {
  on_random_shapes([](Sizes& sizes) {
    const int64_t m = sizes.between(0, 7), k = sizes.between(0, 9), n = sizes.between(0, 18);
    CHECK_DERIVATIVES(matmul(x[0], x[1]), normal({m, k}), normal({k, n}));
    CHECK_DERIVATIVES(matmul(x[0], x[1]), normal({2, 1, m, k}), normal({2, k, 3}));
    CHECK_DERIVATIVES(matmul(x[0], x[1]), normal({2, m, k}), normal({k, 3}));
    CHECK_DERIVATIVES(matmul(x[0], x[1]), normal({k}), normal({2, k, 3}));
    CHECK_DERIVATIVES(matmul(x[0], x[1]), normal({m, k}), normal({k}));
    CHECK_DERIVATIVES(matmul(x[0], x[1]), normal({k}), normal({k}));
    CHECK_DERIVATIVES(linear(x[0], x[1], x[2]), normal({2, m, k}), normal({n, k}), normal({n}));
    CHECK_DERIVATIVES(linear(x[0], x[1]), normal({k}), normal({n, k}));
    const Activation activation = all_activations()[sizes.between(0, 4)];
    CHECK_DERIVATIVES(feedforward(x[0], x[1], x[2], x[3], x[4], activation), normal({m, k}),
                      normal({k, n}) / 3, normal({n, 3}) / 3, normal({n}), normal({3}));
    CHECK_DERIVATIVES(fused_linear_pair(x[0], x[1], {}, x[2], {}, activation, 0.25), normal({2, m, k}),
                      normal({n, k}) / 3, normal({3, n}) / 3);
  });
}

TEST_CASE("gradients of norms and attention") {
  on_random_shapes([](Sizes& sizes) {
    const Shape shape = sizes.shape(1).with(-1, sizes.between(3, 19));
    CHECK_DERIVATIVES(layer_norm(x[0], x[1], x[2]), normal(shape), normal({shape.back()}),
                      normal({shape.back()}));
    CHECK_DERIVATIVES(layer_norm(x[0]), normal(shape));
    CHECK_DERIVATIVES(rms_norm(x[0], x[1], 1e-3), normal(shape), normal({shape.back()}));

    const int64_t t = sizes.between(0, 4), s = sizes.between(0, 5), d = sizes.between(1, 3);
    const Tensor mask = normal({2, t, s}), lengths = randint(0, s + 1, {2});
    const bool causal = sizes.between(0, 1);
    const auto first_query = causal ? std::optional(sizes.between(0, s)) : std::nullopt;
    CHECK_DERIVATIVES(attention(x[0], x[1], x[2], {mask.to(x[0].dtype()), lengths, 0.2, causal, first_query}),
                      normal({2, 2, t, d}), normal({2, 2, s, d}), normal({2, 2, s, 2}));
    CHECK_DERIVATIVES(self_attention(x[0], 2, {.causal = causal}), normal({2, t, 6 * d}));
    CHECK_DERIVATIVES(self_attention(x[0], 1, {.mask = x[1]}), normal({1, t, 3 * d}), normal({t, t}));
  });
}

TEST_CASE("gradients of losses") {
  on_random_shapes([](Sizes& sizes) {
    const Shape shape = sizes.shape(1, 1);
    CHECK_DERIVATIVES(mse_loss(x[0], x[1]), normal(shape), normal(shape));
    CHECK_DERIVATIVES(l1_loss(x[0], x[1]), normal(shape), normal(shape));
    CHECK_DERIVATIVES(huber_loss(x[0], x[1], 0.8), normal(shape), normal(shape));
    CHECK_DERIVATIVES(binary_cross_entropy_with_logits(x[0], x[1]), normal(shape), rand(shape, f64));
    const Tensor target = randint(-1, shape.back(), Shape(shape.begin(), shape.end() - 1)),
                 weight = positive({shape.back()});
    CHECK_DERIVATIVES(cross_entropy(x[0], target, {.ignore_index = -1}), normal(shape));
    CHECK_DERIVATIVES(cross_entropy(x[0], target, {weight.to(x[0].dtype()), -1, 0.1}), normal(shape));
  });
}

}  // namespace
}  // namespace xtape::testing
