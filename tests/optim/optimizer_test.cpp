#include <cmath>

#include <xtape/layers.hpp>
#include <xtape/schedules.hpp>
#include <xtape/sgd_and_adam.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

/// A user's optimizer: it moves by the mean of the gradients so far.
struct MeanGradient : Optimizer {
  explicit MeanGradient(const std::vector<Tensor>& parameters) : Optimizer(parameters, 1, 0, {"total"}) {}
  void update(const Update& u) override {
    u.moments[0].assign(u.moments[0] + u.gradient);
    u.parameter.assign(u.parameter - u.lr * u.moments[0] / u.step);
  }
};

void step_with_gradient(Optimizer& optimizer, double gradient) {
  for (const Tensor& p : optimizer.parameters()) p.set_grad(full(p.shape(), gradient, p.dtype()));
  optimizer.step();
}

}  // namespace

TEST_CASE("a tensor held by two layers is updated once") {
  Sequential model(Linear(1, 1, {.bias = false}), Linear(1, 1, {.bias = false}));
  const Tensor shared = model.tensor("0.weight") = model.tensor("1.weight") = parameter(ones({1, 1}));
  SGD optimizer({shared, shared}, {.lr = 0.1});
  Tape tape;
  tape.backward(sum(model(ones({1, 1}))));
  optimizer.step();
  CHECK(shared.item() == Approx(0.8));
}

TEST_CASE("a step uses up the gradients, which tapes add to and zero_grad discards") {
  const Tensor p = parameter(zeros({})), unreached = parameter(ones({}));
  AdamW decays({unreached});
  SGD optimizer({p}, {.lr = 1});
  for (const int slope : {100, 0, 2, 3}) {
    Tape tape;
    tape.backward(p * slope);
    if (slope == 100) optimizer.zero_grad();
  }
  optimizer.step();
  optimizer.step();
  decays.step();
  CHECK(p.item() == -5);
  CHECK_FALSE(p.grad().defined());
  CHECK(unreached.item() == 1);
}

TEST_CASE("Adam's first step moves by lr, whatever the gradient's size") {
  for (const double gradient : {1e-4, 1.0, -1e6, 1e20, -1e30}) {
    const Tensor p = parameter(zeros({19}));
    Adam optimizer({p}, {.lr = 0.01});
    step_with_gradient(optimizer, gradient);
    CHECK(near(p * 100, full({19}, gradient > 0 ? -1 : 1), 1e-3));
  }
}

TEST_CASE("moments that decay never rest among the denormals") {
  for (const std::string& set : instruction_sets()) {
    INFO(set);
    set_instruction_set(set);
    const Tensor p = parameter(ones({19}));
    Adam optimizer({p}, {.beta1 = 0.9, .beta2 = 0.9});
    step_with_gradient(optimizer, 1e-15);
    for (int step = 0; step < 600; ++step) step_with_gradient(optimizer, 0);
    CHECK(l2_norm(optimizer.state().at("0.exp_avg")) == 0);
    CHECK(l2_norm(optimizer.state().at("0.exp_avg_sq")) == 0);
  }
  set_instruction_set(instruction_sets().front());
}

TEST_CASE("groups have their own rates and decay, and follow set_lr in proportion") {
  const Tensor a = parameter(ones({})), b = parameter(ones({})), c = parameter(ones({}));
  SGD optimizer({a}, {.lr = 0.5, .weight_decay = 1});
  optimizer.add_group({b}, {.lr = 0.25, .weight_decay = 0});
  optimizer.add_group({c});
  optimizer.set_lr(0);
  optimizer.set_lr(0.25);
  step_with_gradient(optimizer, 1);
  CHECK(near(stack({a, b, c}), {0.5, 0.875, 0.5}, 0));
  optimizer.set_lr(1, 2);
  optimizer.set_lr(0.5);
  CHECK((optimizer.lr() == 0.5 && optimizer.lr(1) == 0.25 && optimizer.lr(2) == 2));

  CHECK_FAILS(optimizer.add_group({parameter(ones({})), a}), "another group");
  CHECK(optimizer.parameters().size() == 3);
  CHECK_FAILS(optimizer.set_lr(1, 3), "no group 3");
}

TEST_CASE("optimizers refuse bad settings") {
  const std::vector<Tensor> p = {parameter(ones({}))};
  CHECK_FAILS(SGD(p, {.lr = -1}), "E_CONSTRAINT", "lr");
  CHECK_FAILS(SGD(p, {.nesterov = true}), "momentum");
  CHECK_FAILS(Adam(p, {.beta2 = 1}), "beta2");
  CHECK_FAILS(AdamW(p, {.weight_decay = -1}), "weight_decay");
  CHECK_FAILS(Adam(p).set_lr(std::nan("")), "lr");
  CHECK_FAILS(Adam({Tensor()}), "undefined");
}

TEST_CASE("a user's optimizer gets groups and state") {
  const Tensor p = parameter(zeros({}));
  MeanGradient first({p}), second({p});
  step_with_gradient(first, 2);
  first.set_lr(0.5);
  second.load_state(first.state());
  step_with_gradient(second, 6);
  CHECK(p.item() == -2 - 0.5 * 4);
  CHECK(first.state().at("0.total").item() == 2);
}

TEST_CASE("stop, save, load and go on gives the same bits") {
  const Tensor x = randn({8, 3}), y = randn({8, 3});
  const auto run = [&](int stop) {
    manual_seed(0);
    State weights, moments;
    GeneratorState generator;
    for (const auto& [from, to] : {std::pair(0, stop), std::pair(stop, 12)}) {
      Network net("batch_norm(); feed_forward(5, dropout=0.2)", {.input = x.shape()});
      AdamW optimizer(net.parameters());
      if (!weights.empty()) {
        net.load_state(weights);
        optimizer.load_state(moments);
        set_generator_state(generator);
      }
      for (int step = from; step < to; ++step) {
        optimizer.set_lr(warmup_cosine(0.1, 3, 12)(step));
        Tape tape;
        tape.backward(mse_loss(net(x), y));
        optimizer.step();
      }
      weights = net.state(), moments = optimizer.state(), generator = generator_state();
    }
    return weights;
  };
  const State unbroken = run(12);
  for (const int stop : {0, 5}) {
    for (const auto& [name, tensor] : run(stop)) CHECK(same_bits(tensor, unbroken.at(name)));
  }
}

TEST_CASE("a state that does not fit changes nothing") {
  const Tensor p = parameter(zeros({2}));
  Adam optimizer({p}, {.lr = 0.5});
  CHECK_FAILS(optimizer.load_state(SGD({p}).state()), "missing: 0.exp_avg");
  CHECK_FAILS(optimizer.load_state(Adam({parameter(zeros({3}))}).state()), "[2]", "[3]");
  State negative = Adam({p}).state();
  negative["0.step"] = full({}, -1, DType::int64);
  CHECK_FAILS(optimizer.load_state(negative), "0.step is -1");
  CHECK(optimizer.lr() == 0.5);
}

TEST_CASE("an optimizer stays attached through load_state and to") {
  Linear layer(1, 1, {.bias = false});
  Adam optimizer(layer.parameters(), {.lr = 0.25});
  step_with_gradient(optimizer, 1);
  layer.load_state({{"weight", ones({1, 1})}});
  layer.to(DType::float64);
  step_with_gradient(optimizer, 1);
  CHECK(layer.weight.item() == Approx(0.75));
}

TEST_CASE("clip_grad_norm") {
  std::vector<Tensor> all = {parameter(zeros({60})), parameter(zeros({40})), parameter(zeros({1}))};
  all.push_back(all[0]);
  for (const Tensor& p : {all[0], all[1]}) p.set_grad(full(p.shape(), 1e20));
  CHECK(clip_grad_norm(all, 1) == Approx(1e21));
  CHECK(near(concat({all[0].grad(), all[1].grad()}), full({100}, 0.1), 1e-6));
  CHECK(clip_grad_norm(all, 2) == Approx(1));
  CHECK(near(all[1].grad(), full({40}, 0.1), 1e-6));
  all[2].set_grad(full({1}, std::nan("")));
  CHECK(std::isnan(clip_grad_norm(all, 0.5)));
  CHECK(near(all[1].grad(), full({40}, 0.1), 1e-6));
}

TEST_CASE("schedules") {
  CHECK(constant_lr(0.5)(1000) == 0.5);
  const Schedule decay = step_decay(1, 10, 0.5), cosine = warmup_cosine(1, 4, 104, 0.2);
  CHECK((decay(9) == 1 && decay(10) == 0.5 && decay(35) == 0.125));
  CHECK((cosine(0) == 0.25 && cosine(3) == 1 && cosine(4) == 1 && cosine(104) == 0.2 && cosine(999) == 0.2));
  CHECK(cosine(54) == Approx(0.6));
  CHECK(cosine(29) == Approx(0.2 + 0.4 * (1 + std::sqrt(0.5))));
  CHECK_FAILS(step_decay(1, 0), "at least 1");
  CHECK_FAILS(warmup_cosine(1, 5, 4), "warm-up");
}

TEST_CASE("an optimizer's state may have any shape and dtype") {
  struct ByRows : Optimizer {
    explicit ByRows(const Tensor& p) : Optimizer({p}, 1, 0, {"rows", "seen"}) {}
    Tensor initial_moment(const Tensor& p, size_t place) const override {
      return place == 0 ? zeros({p.shape()[0], 1}) : zeros({0}, DType::int64);
    }
    void update(const Update& u) override {
      u.moments[0] = u.moments[0] + sum(u.gradient, 1, true);
      u.moments[1] = concat({u.moments[1], Tensor({u.step}, {1})});
      u.parameter.assign(u.parameter - u.moments[0]);
    }
  };
  const Tensor p = parameter(zeros({2, 3}));
  ByRows first(p), second(p);
  step_with_gradient(first, 1);
  second.load_state(first.state());
  step_with_gradient(second, 1);
  CHECK(near(p, full({2, 3}, -3 - 6)));
  CHECK(values(second.state().at("0.seen")) == std::vector<double>{1, 2});
  CHECK_FAILS(ByRows(parameter(zeros({2, 4}))).load_state(first.state()), "[2, 3]", "[2, 4]");
}

TEST_CASE("a weight that is assigned a new tensor is trained, or the optimizer says why not") {
  Linear layer(1, 1);
  SGD early(layer.parameters());
  layer.weight = layer.weight * 0 + 2;
  CHECK_FAILS(early.step(), "E_STATE", "assign");

  layer.bias = zeros({1}).requires_grad(false);
  SGD late(layer.parameters(), {.lr = 0.5});
  Tape tape;
  tape.backward(sum(layer(ones({1, 1}))));
  late.step();
  CHECK(layer.weight.item() == 1.5);
  CHECK(layer.bias.item() == 0);
}
