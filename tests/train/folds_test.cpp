#include <xtape/basic_layers.hpp>
#include <xtape/folds.hpp>

#include "fit_support.hpp"

using namespace xtape;
using namespace xtape::testing;

TEST_CASE("each member trains on the other folds, and answers for its own") {
  // On inputs of zero a member can learn only the mean of the targets that it is given.
  Ensemble ensemble(3, [] { return Linear(1, 1); });
  const Dataset data = Dataset(zeros({6, 1}), floats({0, 3, 9, 0, 3, 9}, {6, 1}))
                           .with("group", Tensor({0, 1, 2, 3, -2, 5}, {6}));
  SGD optimizer(ensemble.parameters(), {.lr = 1});
  const FitStatus status =
      fit(ensemble, data, optimizer, {.objective = cross_validation(ensemble, mse_loss), .epochs = 30});
  CHECK(near(out_of_fold(ensemble, data.gather(0, 6)), {6, 4.5, 1.5, 6, 4.5, 1.5}));
  CHECK(near(out_of_fold(ensemble, data.gather(2, 3)), std::vector{1.5}));
  CHECK(near(ensemble(zeros({1, 1})), std::vector{4.0}));
  CHECK(status.loss == Approx((9 + 20.25 + 2.25) / 3));
  CHECK(cross_validation(ensemble, mse_loss)(data.gather(0, 6)).item() == Approx((36 + 2.25 + 56.25) / 3));
  CHECK_FAILS(out_of_fold(ensemble, {zeros({1, 1})}), "\"group\"");
}

TEST_CASE("fit keeps the average of the weights, and resumes it") {
  Exercise plain;
  Tensor average;
  plain.run({.steps = 12, .batch = 8, .measure_every = 99, .on_step = [&](const FitStatus&) {
               const Tensor now = detach(plain.network.tensor("n0.weight")).clone();
               average = average.defined() ? 0.75 * average + 0.25 * now : now;
             }});
  Exercise averaged;
  FitOptions options{.steps = 12, .batch = 8, .measure_every = 99, .average = 0.75};
  averaged.run(options);

  const TempFolder folder;
  options.checkpoint = folder / "checkpoint", options.resume = true, options.should_stop = stop_after(5);
  Exercise().run(options);
  Exercise resumed;
  options.should_stop = {};
  resumed.run(options);
  CHECK(near(averaged.network.tensor("n0.weight"), average));
  CHECK(same_state(resumed.network.state(), averaged.network.state()));
}
