#include <numeric>

#include "fit_support.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

// y = w · x, with one weight.
class OneWeight : public Module {
 public:
  Tensor forward(const Tensor& x) const override { return w * x; }
  void members(Members& m) override { m("w", w); }
  Tensor w = zeros({1}).requires_grad(true);
};

}  // namespace

TEST_CASE("fit takes the steps of gradient descent, at the schedule's rates and clipped") {
  OneWeight line;
  SGD sgd(line.parameters());
  const Dataset data{ones({4, 1}), full({4, 1}, 2)};
  // The gradient of (w - 2)² is 2(w - 2): w goes from 0 to 0.4 at rate 0.1, then to 0.56 at 0.05.
  const FitStatus status = fit(line, data, sgd, {.epochs = 2, .schedule = step_decay(0.1, 1, 0.5)});
  CHECK(line.w.item() == Approx(0.56));
  CHECK(status.history[0].train_loss == Approx(4));
  CHECK(status.history[1].lr == Approx(0.05));
  CHECK(status.finished);

  fit(line, data, sgd, {.steps = 1, .schedule = constant_lr(1), .clip = 0.25});
  CHECK(line.w.item() == Approx(0.81));
}

TEST_CASE("each epoch sees every row once, in a new order, and no batch is a lone row") {
  for (const int64_t rows : {32, 33, 34}) {
    std::vector<int64_t> seen, all(rows);
    std::iota(all.begin(), all.end(), 0);
    const Dataset source(rows, [&](Dataset::Rows picked) {
      CHECK(picked.size() > 1);
      seen.insert(seen.end(), picked.begin(), picked.end());
      return Batch{ones({picked.size(), 1}), ones({picked.size(), 1})};
    });
    OneWeight line;
    SGD sgd(line.parameters());
    CHECK(fit(line, source, sgd, {.epochs = 2, .batch = 8}).step == (rows == 34 ? 10 : 8));
    REQUIRE(std::ssize(seen) == 2 * rows);
    CHECK(std::is_permutation(all.begin(), all.end(), seen.begin()));
    CHECK(std::is_permutation(all.begin(), all.end(), seen.begin() + rows));
    CHECK(!std::equal(seen.begin(), seen.begin() + rows, seen.begin() + rows));
  }
}

TEST_CASE("patience counts from the end of warm-up, and the best weights are kept") {
  for (const int64_t warmup : {0, 10}) {
    OneWeight line;
    SGD sgd(line.parameters(), {.lr = 0.1});
    // Training pulls w through 0.4, 0.72, 0.976, 1.18 towards 2, but validation wants 1.
    const FitStatus status =
        fit(line, {ones({4, 1}), full({4, 1}, 2)}, sgd,
            {.epochs = 100, .valid = {ones({3, 1}), ones({3, 1})}, .patience = 2, .warmup = warmup});
    CHECK(status.best->step == 3);
    CHECK(status.step == (warmup == 0 ? 5 : 12));
    CHECK(line.w.item() == Approx(0.976));
  }
}

TEST_CASE("validation scores every row in eval mode, and does not disturb training") {
  Exercise often;
  const auto dense = often.run({.epochs = 3, .batch = 8, .measure_every = 1});
  CHECK(!often.network.training());
  CHECK(*dense.best->valid_loss == Approx(mse_loss(often.network(often.valid_x), often.valid_y).item()));

  const auto sparse = Exercise().run({.epochs = 3, .batch = 8, .measure_every = 100});
  CHECK(dense.history.back().valid_loss == sparse.history.back().valid_loss);
}

TEST_CASE("padding counts for nothing in the loss") {
  OneWeight line;
  SGD sgd(line.parameters(), {.lr = 0});
  const Dataset padded{ones({2, 3, 1}), floats({1, 99, 99, 2, 2, 2}, {2, 3, 1}), Tensor({1, 3}, {2})};
  const auto status = fit(line, padded, sgd, {.epochs = 1, .batch = 1, .valid = padded});
  CHECK(status.best->train_loss == Approx(13.0 / 4));
  CHECK(*status.best->valid_loss == Approx(13.0 / 4));
}

TEST_CASE("fit takes any built-in loss by name") {
  manual_seed(0);
  const Tensor x = randn({64, 2});
  Network net("linear()", {{-1, 2}, {-1, 2}});
  Adam adam(net.parameters(), {.lr = 0.1});
  CHECK(fit(net, {x, argmax(x, 1)}, adam, {.loss = cross_entropy, .epochs = 30}).best->train_loss < 0.2);
  CHECK(fit(net, {x, x}, adam, {.loss = huber_loss, .epochs = 100}).best->train_loss < 0.01);
}

TEST_CASE("a run that diverges names the step, the layer and the operation") {
  Exercise blown("linear(8); feed_forward(16); linear()");
  const Schedule spike = [](int64_t step) { return step == 4 ? 1e30 : 1e-2; };
  CHECK_FAILS(blown.run({.schedule = spike}), "E_NUMERIC", "after 5 steps", "n1", "learning rate");

  Exercise poisoned;
  poisoned.x.mutable_data<float>()[7] = NAN;
  CHECK_FAILS(poisoned.run({}), "E_NUMERIC", "inputs");

  // The loss is finite here, and only its slope is not.
  OneWeight line;
  SGD sgd(line.parameters());
  const Loss root = [](const Tensor& output, const Tensor&) { return mean(sqrt(output)); };
  CHECK_FAILS(fit(line, {ones({4, 1}), ones({4, 1})}, sgd, {.loss = root}), "E_NUMERIC", "after 0 steps",
              "sqrt");
  CHECK(line.w.item() == 0);
}

TEST_CASE("fit refuses what makes no sense") {
  Exercise e;
  CHECK_FAILS(Dataset(e.x, e.valid_y), "E_CONSTRAINT", "[50, 3]", "[21, 1]");
  CHECK_FAILS(fit(e.network, {}, e.optimizer), "no examples");
  CHECK_FAILS(e.run({.batch = 0}), "batch");
  CHECK_FAILS(e.run({.epochs = 0}), "epochs");
  CHECK_FAILS(fit(e.network, {e.x, e.y}, e.optimizer, {.patience = 3}), "validation");
}
