// Any model and any loss through fit.
#include <xtape/layers.hpp>

#include "fit_support.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

struct TwoTables : Module {
  Embedding users{5, 2}, items{4, 2};
  Tensor operator()(const Tensor& user, const Tensor& item) const {
    return sum(users(user) * items(item), -1);
  }
  void members(Members& m) override {
    m("users", users);
    m("items", items);
  }
};

}  // namespace

TEST_CASE("the reported losses are the whole set's, at any batch size") {
  const int64_t batch = GENERATE(1, 7, 16, 50);
  for (const Loss& loss : uneven_losses()) {
    RareClass e;
    SGD still(e.network.parameters(), {.lr = 0});
    const Dataset data{e.x, e.y};
    const double expected = loss(e.network(e.x), e.y).item();
    for (const Objective& objective :
         {Objective(), Objective([&](const Batch& b) { return loss(e.network(b.x), b.y); })}) {
      const auto best =
          fit(e.network, data, still,
              {.loss = loss, .objective = objective, .epochs = 1, .batch = batch, .valid = data})
              .best;
      CHECK(*best->valid_loss == Approx(expected).epsilon(1e-12));
      CHECK(best->train_loss == Approx(expected).epsilon(1e-12));
    }
  }
}

TEST_CASE("a model with a call of its own trains, and its errors name the child") {
  manual_seed(0);
  TwoTables model;
  const Tensor user = randint(0, 5, {40}), item = randint(0, 4, {40});
  const Dataset data =
      Dataset::of({{"user", user}, {"item", item}, {"rating", (user * item).to(DType::float32)}});
  const Objective objective = [&](const Batch& b) {
    return mse_loss(model(b["user"], b["item"]), b["rating"]);
  };
  Adam adam(model.parameters(), {.lr = 0.1});
  CHECK(*fit(model, data, adam, {.objective = objective, .epochs = 150, .valid = data}).best->valid_loss <
        0.05);

  CHECK_FAILS(fit(model, data, adam), "no inputs x", ".objective");
  CHECK_FAILS(fit(model, Dataset::of({{"x", user}}), adam), "no targets y");
  CHECK_FAILS(fit(model, {user, item}, adam), "E_STATE", "forward", ".objective");
  CHECK_FAILS(fit(model, Dataset::of({{"user", user}}), adam, {.objective = objective}), "no tensor", "user");
  CHECK_FAILS(fit(model, Dataset::of({{"user", user}, {"item", item + 9}, {"rating", zeros({40})}}), adam,
                  {.objective = objective}),
              "items (");
  CHECK_FAILS(
      fit(model, data, adam, {.objective = [&](const Batch& b) { return model(b["user"], b["item"]); }}),
      "one number");
  model.items.weight.assign(full({}, 1e30));
  CHECK_FAILS(fit(model, data, adam, {.objective = objective}), "E_NUMERIC", "after 0 steps");
}

TEST_CASE("an objective may hold derivatives") {
  Linear line(1, 1);
  SGD sgd(line.parameters(), {.lr = 0.25});
  const Dataset points = Dataset::of({{"t", ones({4, 1})}});
  const auto slope_is_three = [&](const Batch& b) {
    const Tensor t = parameter(b["t"]);
    return mean(pow(Tape::current()->gradient(line(t), {t})[0] - 3, 2));
  };
  fit(line, points, sgd, {.objective = slope_is_three, .higher_order = true, .epochs = 30, .valid = points});
  CHECK(line.weight.item() == Approx(3));
}

TEST_CASE("a child that was put in eval mode stays there, in any later fit too") {
  Exercise e("linear(8); batch_norm(); batch_norm(); linear()");
  e.run({.epochs = 1});
  e.network.child("n1").freeze();
  e.network.child("n1").eval();
  const Tensor held = e.network.state().at("n1.running_mean"), free = e.network.state().at("n2.running_mean");
  for (int again = 0; again < 2; ++again) e.run({.epochs = 1});
  CHECK(same_bits(e.network.tensor("n1.running_mean"), held));
  CHECK(!same_bits(e.network.tensor("n2.running_mean"), free));
  e.network.train();
  e.run({.epochs = 1});
  CHECK(!same_bits(e.network.tensor("n1.running_mean"), held));
}

TEST_CASE("a user's loss is found by name, and may take a built-in one") {
  register_loss("cubic", [](const Tensor& a, const Tensor& b) { return mean(pow(abs(a - b), 3)); });
  CHECK(find_loss("cubic").loss(zeros({1}), full({1}, 2)).item() == 8);
  CHECK_FAILS(find_loss("cubik"), "did you mean \"cubic\"");
  register_loss("huber", [](const Tensor& a, const Tensor&) { return sum(a) + 7; });
  CHECK(find_loss("huber").loss(zeros({1}), zeros({1})).item() == 7);
}
