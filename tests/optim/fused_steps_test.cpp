// Steps that save passes or products, against the same arithmetic spelled out.
#include <cmath>

#include <xtape/optim.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

/// Reads the gradient itself, as a user's variation on a built-in rule may.
struct PlainDescent : Adam {
  using Adam::Adam;
  void update(const Update& u) override { u.parameter.assign(u.parameter - u.gradient); }
};

template <class Rule, class Options>
void check_clipped_step(const Options& options) {
  manual_seed(1);
  const std::vector<Tensor> fused = {parameter(randn({5, 9})), parameter(randn({3, 2}))},
                            apart = {parameter(fused[0].clone()), parameter(fused[1].clone())};
  Rule one(fused, options), other(apart, options);
  for (const double size : {10.0, 0.01, 3.0}) {
    for (size_t i = 0; i < fused.size(); ++i) {
      fused[i].set_grad(size * randn(fused[i].shape()));
      apart[i].set_grad(fused[i].grad().clone());
    }
    CHECK(one.clipped_step(1) == clip_grad_norm(apart, 1));
    other.step();
    for (size_t i = 0; i < fused.size(); ++i) CHECK(near(fused[i], apart[i], 1e-5));
  }

  const State before = one.state();
  const Tensor weights = fused[0].clone();
  fused[0].set_grad(ones({5, 9}));
  fused[1].set_grad(full({3, 2}, HUGE_VAL));
  CHECK_FALSE(std::isfinite(one.clipped_step(HUGE_VAL)));
  CHECK(same_bits(fused[0], weights));
  CHECK(same_bits(fused[0].grad(), ones({5, 9})));
  for (const auto& [name, tensor] : one.state()) CHECK(same_bits(tensor, before.at(name)));
  CHECK_FAILS(one.clipped_step(-1), "E_CONSTRAINT", "at least 0");
}

Tensor plain_newton_schulz(const Tensor& matrix, int64_t iterations) {
  Tensor x = matrix / l2_norm(matrix);
  for (int64_t i = 0; i < iterations; ++i) {
    const Tensor gram = matmul(x, transpose(x));
    x = 3.4445 * x + matmul(-4.775 * gram + 2.0315 * matmul(gram, gram), x);
  }
  return x;
}

}  // namespace

TEST_CASE("a clipped step is clip_grad_norm and a step, or nothing if the norm is not finite") {
  check_clipped_step<SGD>(SGDOptions{.lr = 0.5, .momentum = 0.9, .weight_decay = 0.1});
  check_clipped_step<Adam>(AdamOptions{.lr = 0.1, .weight_decay = 0.1});
  check_clipped_step<AdamW>(AdamOptions{.lr = 0.1});
  check_clipped_step<Muon>(MuonOptions{.lr = 0.1});
  check_clipped_step<PlainDescent>(AdamOptions{});
}

TEST_CASE("updates side by side give the same bits, also to parameters that share elements", "[threads]") {
  const auto stepped = [](int threads) {
    set_num_threads(threads);
    manual_seed(3);
    std::vector<Tensor> all;
    for (const int64_t rows : {40, 3, 25, 200, 40, 17}) all.push_back(parameter(randn({rows, 60})));
    all.push_back(parameter(reshape(detach(all[0]), {60, 40})));
    Muon muon(all);
    Adam adam(all);
    for (Optimizer* optimizer : std::vector<Optimizer*>{&muon, &adam, &muon}) {
      for (const Tensor& p : all) p.set_grad(randn(p.shape()));
      optimizer->step();
      for (const Tensor& p : all) CHECK_FALSE(p.grad().defined());
    }
    return all;
  };
  const std::vector<Tensor> alone = stepped(1);
  for (const int threads : {2, 5}) {
    const std::vector<Tensor> shared = stepped(threads);
    for (size_t i = 0; i < alone.size(); ++i) CHECK(same_bits(shared[i], alone[i]));
  }
  set_num_threads(0);
}

TEST_CASE("Muon's shortened iteration is the plain one, whatever the shape and the rank") {
  manual_seed(2);
  for (const Shape& size : {Shape{1, 7, 1}, Shape{150, 37, 37}, Shape{70, 70, 70}, Shape{67, 140, 3}}) {
    // Each direction is weaker than the last, as in a real gradient.
    const Tensor gradient =
        matmul(randn({size[0], size[2]}) * exp(-0.2 * arange(size[2])), randn({size[2], size[1]}));
    for (const int64_t iterations : {0, 1, 5, 7}) {
      INFO("rows, columns, rank: " << size << ", iterations: " << iterations);
      const Tensor expected = plain_newton_schulz(gradient.to(DType::float64), iterations);
      for (const DType dtype : {DType::float32, DType::float64}) {
        const Tensor weights = zeros(gradient.shape(), dtype);
        muon_update(weights, gradient.to(dtype), zeros_like(weights), {.lr = -1, .iterations = iterations});
        CHECK(near(weights, expected, dtype == DType::float32 ? 2e-4 : 1e-11));
      }
    }
  }
}
