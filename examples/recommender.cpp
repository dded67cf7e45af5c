// A two-tower recommender: a model of two inputs, trained on named tensors.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

struct TwoTowers : Module {
  Embedding users{100, 4}, items{50, 4};

  Tensor operator()(const Tensor& user, const Tensor& item) const {
    return sum(users(user) * items(item), -1);
  }
  void members(Members& m) override {
    m("users", users);
    m("items", items);
  }
};

int main() {
  manual_seed(0);
  const TwoTowers tastes;  // the hidden truth
  const auto ratings = [&](int count) {
    const Tensor user = randint(0, 100, {count}), item = randint(0, 50, {count});
    return Dataset::of(
        {{"user", user}, {"item", item}, {"rating", tastes(user, item) + 0.1 * randn({count})}});
  };

  TwoTowers model;
  AdamW optimizer(model.parameters(), {.lr = 0.03});
  const FitStatus status =
      fit(model, ratings(5000), optimizer,
          {.objective = [&](const Batch& b) { return mse_loss(model(b["user"], b["item"]), b["rating"]); },
           .epochs = 40,
           .batch = 128,
           .valid = ratings(500)});
  std::cout << "squared error on new ratings: " << *status.best->valid_loss << " (the noise is 0.01)\n";
  return *status.best->valid_loss < 0.1 ? 0 : 1;
}
