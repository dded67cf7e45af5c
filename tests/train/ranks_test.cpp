// Data-parallel training, with threads standing in for processes.
#include <barrier>
#include <thread>

#include <xtape/arrays.hpp>
#include <xtape/tokens.hpp>

#include "fit_support.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

struct Meeting {
  explicit Meeting(int count) : all_here(count), offers(count) {}
  std::barrier<> all_here;
  std::vector<Tensor> offers;
};

class ThreadRank : public Ranks {
 public:
  ThreadRank(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}
  int rank() const override { return rank_; }
  int count() const override { return static_cast<int>(meeting_.offers.size()); }
  void sum(const Tensor& values) override {
    ++sums;
    meeting_.offers[rank_] = values;
    meeting_.all_here.arrive_and_wait();
    Tensor total = zeros(values.shape(), values.dtype());
    for (const Tensor& offer : meeting_.offers) total += detach(offer);
    meeting_.all_here.arrive_and_wait();
    values.assign(total);
  }
  void abort(const std::string& message, int) override { last_words = message; }

  std::string last_words;
  int sums = 0;

 private:
  Meeting& meeting_;
  int rank_;
};

// Returns what each rank aborted with.
std::vector<std::string> on_ranks(int count, const std::function<void(Ranks&)>& work) {
  Meeting meeting(count);
  std::vector<std::string> messages(count);
  std::vector<std::thread> threads(count);
  for (int i = 0; i < count; ++i)
    threads[i] = std::thread([&, i] {
      ThreadRank rank(meeting, i);
      try {
        work(rank);
      } catch (const Error&) {
        messages[i] = rank.last_words;
      }
    });
  for (std::thread& thread : threads) thread.join();
  return messages;
}

Exercise exact_exercise() { return Exercise("linear(8); feed_forward(16); linear()", DType::float64); }

}  // namespace

TEST_CASE("ranks give one process's result, with uneven and empty slices") {
  const int count = GENERATE(2, 3, 5);
  // Fifty rows in batches of 16 leave a last one of two.
  const auto alone = exact_exercise().run({.steps = 40, .batch = 16});
  std::vector<FitStatus> shared(count);
  on_ranks(count, [&](Ranks& ranks) {
    Exercise exercise = exact_exercise();
    if (ranks.rank() > 0) {  // rank 0's weights and seed are the ones that count
      exercise.network.tensor("n0.bias").assign(ones({8}, DType::float64));
      manual_seed(ranks.rank());
    }
    shared[ranks.rank()] = exercise.run({.steps = 40, .batch = 16, .ranks = &ranks});
  });
  for (const FitStatus& status : shared) {
    REQUIRE(status.step == 40);
    CHECK(*status.history.back().valid_loss == Approx(*alone.history.back().valid_loss).epsilon(1e-9));
    CHECK(status.history.back().train_loss == Approx(alone.history.back().train_loss).epsilon(1e-9));
  }
}

TEST_CASE("one rank's stop ends them all, and the checkpoint resumes on another number of ranks") {
  const TempFolder folder;
  const auto alone = exact_exercise().run({.steps = 20});
  on_ranks(3, [&](Ranks& ranks) {
    exact_exercise().run({.steps = 20,
                          .checkpoint = folder / "run",
                          .ranks = &ranks,
                          .should_stop = stop_after(ranks.rank() == 2 ? 7 : 99)});
  });
  int steps_taken = 0;
  const auto resumed = exact_exercise().run(
      {.steps = 20, .checkpoint = folder / "run", .resume = true, .on_step = [&](const FitStatus&) {
         ++steps_taken;
       }});
  CHECK(steps_taken == 13);
  CHECK(*resumed.best->valid_loss == Approx(*alone.best->valid_loss).epsilon(1e-9));
}

TEST_CASE("ranks draw different random numbers, and end with the same weights and buffers") {
  std::vector<double> drawn(2);
  std::vector<State> states(2);
  on_ranks(2, [&](Ranks& ranks) {
    Exercise exercise("linear(8); batch_norm(); dropout(); linear()");
    const Loss loss = [&](const Tensor& output, const Tensor& target) {
      if (Tape::current()) drawn[ranks.rank()] = rand({1}).item();
      return mse_loss(output, target);
    };
    exercise.run({.loss = loss, .epochs = 2, .ranks = &ranks});
    states[ranks.rank()] = exercise.network.state();
  });
  CHECK(drawn[0] != drawn[1]);
  CHECK(same_state(states[0], states[1]));
}

TEST_CASE("ranks with different data or settings all refuse to start") {
  const std::string difference = GENERATE("training data", "batch", "learning rate");
  const auto messages = on_ranks(2, [&](Ranks& ranks) {
    Exercise exercise;
    const auto differs = [&](const char* what) { return ranks.rank() == 1 && difference == what; };
    if (differs("training data")) exercise.x.mutable_data<float>()[5] = 0;
    if (differs("learning rate")) exercise.optimizer.set_lr(0.5);
    exercise.run({.batch = differs("batch") ? 9 : 8, .ranks = &ranks});
  });
  for (const std::string& message : messages) CHECK(message.find(difference) != std::string::npos);
}

TEST_CASE("ranks follow the gradient of the global batch's loss, however that is weighted") {
  for (const Loss& loss : uneven_losses()) {
    RareClass alone;
    SGD by_hand(alone.network.parameters(), {.lr = 0.01});
    Tape tape;
    const Tensor expected = loss(alone.network(alone.x), alone.y);
    tape.backward(expected);
    by_hand.step();

    FitStatus status;
    Tensor weight;
    on_ranks(4, [&](Ranks& ranks) {
      RareClass own;
      SGD sgd(own.network.parameters(), {.lr = 0.01});
      const Objective objective = [&](const Batch& b) { return loss(own.network(b["in"]), b["class"]); };
      const FitStatus ended = fit(own.network, Dataset::of({{"in", own.x}, {"class", own.y}}), sgd,
                                  {.objective = objective, .steps = 1, .batch = 50, .ranks = &ranks});
      if (ranks.rank() == 3) status = ended, weight = own.network.tensor("n0.weight");
    });
    CHECK(status.loss == Approx(expected.item()).epsilon(1e-12));
    CHECK(near(weight, alone.network.tensor("n0.weight"), 1e-12));
  }
}

TEST_CASE("a sparse table trains on ranks, with clipping and a stop, as in one process") {
  const bool tied = GENERATE(false, true);
  const TempFolder folder;
  const auto train = [&](FitOptions options) {
    manual_seed(3);
    Embedding table(40, 2, {.sparse = true});
    table.to(DType::float64);
    const Tensor ids = randint(0, 30, {18}), unused = table.weight[35].clone();
    Adam optimizer(table.parameters(), {.lr = 0.1, .weight_decay = 0.1});
    options.steps = 12;
    options.batch = 8;  // the last batch of two leaves a rank with no rows
    options.clip = 0.1;
    options.objective = [&](const Batch& batch) {
      const Tensor rows = table(batch["id"]);
      return mean(sin(tied ? linear(rows, table.weight) : rows));
    };
    fit(table, Dataset::of({{"id", ids}}), optimizer, options);
    return std::pair(table.weight, static_cast<bool>(same_bits(table.weight[35], unused)));
  };
  const auto [alone, left_unused_row] = train({});
  CHECK(left_unused_row == !tied);
  train({.checkpoint = folder / "alone", .should_stop = stop_after(5)});
  CHECK(same_bits(train({.checkpoint = folder / "alone", .resume = true}).first, alone));
  std::vector<Tensor> shared(3);
  on_ranks(3, [&](Ranks& ranks) { shared[ranks.rank()] = train({.ranks = &ranks}).first; });
  for (const Tensor& weight : shared) CHECK(near(weight, alone, 1e-9));
}

TEST_CASE("a step takes two sums over the ranks") {
  std::vector<int> sums_so_far;
  on_ranks(2, [&](Ranks& ranks) {
    exact_exercise().run({.steps = 4, .measure_every = 4, .ranks = &ranks, .on_step = [&](const FitStatus&) {
                            if (ranks.rank() == 0)
                              sums_so_far.push_back(static_cast<ThreadRank&>(ranks).sums);
                          }});
  });
  CHECK(sums_so_far.at(2) - sums_so_far.at(0) == 2 * 2);
}

TEST_CASE("ranks follow an objective whose terms and gradients change from step to step") {
  const auto train = [](Ranks* ranks) {
    manual_seed(3);
    Embedding table(40, 2, {.sparse = true});
    table.to(DType::float64);
    const Tensor ids = randint(0, 30, {18}), shift = parameter(ones({2}));
    Adam optimizer({table.weight, shift}, {.lr = 0.1, .weight_decay = 0.1});
    int step = 0;
    const Objective objective = [&](const Batch& batch) {
      const Tensor rows = table(batch["id"]);
      if (step % 3 == 0) return mean(sin(linear(rows, table.weight)));
      if (step % 3 == 1) return mean(sin(rows));
      return mse_loss(rows + shift.to(DType::float64), zeros_like(rows)) + l1_loss(rows, ones_like(rows));
    };
    fit(table, Dataset::of({{"id", ids}}), optimizer,
        {.objective = objective, .steps = 8, .batch = 5, .ranks = ranks, .on_step = [&](auto&) { ++step; }});
    return concat({flatten(table.weight), shift.to(DType::float64)});
  };
  const Tensor alone = train(nullptr);
  std::vector<Tensor> shared(4);
  on_ranks(4, [&](Ranks& ranks) { shared[ranks.rank()] = train(&ranks); });
  for (const Tensor& weights : shared) CHECK(near(weights, alone, 1e-5));
}
