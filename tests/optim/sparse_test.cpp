// Sparse gradients, from the tape to the optimizers.
#include <xtape/optim.hpp>
#include <xtape/tokens.hpp>

#include "../pytorch/cases.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

/// The same table twice. The dense one says what the sparse one's gradient must be.
struct Twins {
  Twins() {
    sparse.weight.assign(dense.weight);
    sparse.to(DType::float64);
    dense.to(DType::float64);
  }
  void backward(const std::function<Tensor(Tape&, const Embedding&)>& loss, TapeOptions options = {}) const {
    for (const Embedding* table : {&sparse, &dense}) {
      Tape tape(options);
      tape.backward(loss(tape, *table));
    }
  }
  void look_up(const std::vector<int64_t>& ids) const {
    backward([&](Tape&, const Embedding& table) { return sum(sin(table(Tensor(ids, {ids.size()})))); });
  }
  std::vector<double> rows() const {
    const Tensor rows = sparse_grad(sparse.weight).rows;
    return rows.defined() ? values(rows) : std::vector<double>{-1};
  }
  Verdict agree() const { return near(sparse.weight.grad(), dense.weight.grad(), 1e-12); }

  Embedding sparse{8, 3, {.sparse = true}}, dense{8, 3};
};

const std::vector<double> is_dense{-1};

struct ShrinkAndDescend : Optimizer {
  explicit ShrinkAndDescend(const std::vector<Tensor>& parameters) : Optimizer(parameters, 0.1) {}
  void update(const Update& u) override { u.parameter.assign(0.9 * u.parameter - u.lr * u.gradient); }
};

}  // namespace

TEST_CASE("sparse steps agree with PyTorch's SGD and SparseAdam, whether or not the gradient is looked at") {
  const PyTorchCase c = pytorch_cases("optimizers.safetensors").at("sparse");
  const int looks = GENERATE(0, 1, 2);
  Embedding by_sgd(12, 3, {.sparse = true}), by_adam(12, 3, {.sparse = true});
  SGD sgd(by_sgd.parameters(), {.lr = 0.1});
  Adam adam(by_adam.parameters(), {.lr = 0.1, .eps = 1e-3});
  const auto train = [&](Embedding& table, Optimizer& optimizer) {
    table.to(DType::float64);
    table.weight.assign(c["start"]);
    for (int64_t step = 0; step < c["ids"].shape()[0]; ++step) {
      Tape tape;
      tape.backward(mse_loss(table(c["ids"][step]), c["targets"][step]));
      if (looks > 0) CHECK(table.weight.grad().shape() == Shape{12, 3});
      if (looks > 1) table.weight.set_grad(table.weight.grad() * 1);
      optimizer.step();
    }
    return table.weight;
  };
  CHECK(near(train(by_sgd, sgd), c["sgd"], 1e-12));
  CHECK(near(train(by_adam, adam), c["adam"], 1e-12));
}

TEST_CASE("momentum and weight decay leave the unused rows alone") {
  const Embedding table(4, 1, {.sparse = true});
  table.weight.assign(ones({}));
  SGD optimizer(table.parameters(), {.lr = 0.5, .momentum = 0.5, .weight_decay = 1});
  for (const int64_t row : {0, 1, 0}) {
    Tape tape;
    tape.backward(sum(table(Tensor({row}, {1}))));
    optimizer.step();
  }
  CHECK(near(table.weight, {-1, 0, 1, 1}));  // row 0: 1 - 0.5 · 2, and then 0 - 0.5 · (0.5 · 2 + 1)
}

TEST_CASE("sparse gradients add up over lookups and tapes, and survive clipping and conversion") {
  Twins twins;
  twins.look_up({});
  CHECK(twins.rows().empty());
  twins.look_up({5, 1, 5});
  CHECK(twins.agree());
  twins.backward([](Tape&, const Embedding& table) {
    return sum(table(Tensor({7, 1}, {2})) * table(Tensor({2}, {})));
  });
  CHECK(clip_grad_norm(twins.sparse.parameters(), 0.1) ==
        Approx(clip_grad_norm(twins.dense.parameters(), 0.1)));
  CHECK(twins.rows() == std::vector<double>{1, 2, 5, 7});
  CHECK(twins.agree());
  twins.sparse.to(DType::float32);
  CHECK(twins.rows() == std::vector<double>{1, 2, 5, 7});
  CHECK(near(twins.sparse.weight.grad(), twins.dense.weight.grad().to(DType::float32)));
}

TEST_CASE("a table that is also used whole has a dense gradient, in either order") {
  const auto tied = [](Tape&, const Embedding& table) {
    return cross_entropy(linear(table(Tensor({3, 4}, {2})), table.weight), Tensor({0, 6}, {2}));
  };
  const Twins twins;
  twins.look_up({1});
  twins.backward(tied);
  twins.look_up({2, 2});
  CHECK(twins.rows() == is_dense);
  CHECK(twins.agree());
}

TEST_CASE("what is written into a sparse table's grad() counts in the step") {
  const Twins twins;
  const Tensor before = twins.sparse.weight.clone();
  twins.look_up({1});
  twins.sparse.weight.grad()[6].assign(ones({}, DType::float64));
  twins.sparse.weight.grad()[1].assign(zeros({}, DType::float64));
  CHECK(twins.rows() == std::vector<double>{1, 6});
  SGD(twins.sparse.parameters(), {.lr = 1}).step();
  CHECK(near(sum(before - twins.sparse.weight, 1), {0, 0, 0, 0, 0, 0, 3, 0}));
}

TEST_CASE("a user's optimizer and LBFGS get a sparse table's whole gradient") {
  const Twins twins;
  twins.look_up({1, 4});
  for (const Embedding* table : {&twins.sparse, &twins.dense}) {
    ShrinkAndDescend(table->parameters()).step();
    LBFGS(table->parameters(), {.max_iterations = 3}).minimize([&] {
      return sum(cos((*table)(Tensor({2}, {1}))));
    });
  }
  CHECK(same_bits(twins.sparse.weight, twins.dense.weight));
}

TEST_CASE("derivatives of a sparse lookup are right at higher orders, and for a computed table") {
  const Tensor ids({3, 0, 3}, {3});
  const Twins twins;
  twins.backward(
      [&](Tape& tape, const Embedding& table) {
        const Tensor slope = tape.gradient(sum(sin(table(ids))), {table.weight})[0];
        return sum(slope * slope);
      },
      {.higher_order = true, .check_finite = GENERATE(false, true)});
  CHECK(twins.agree());

  const Tensor weight = parameter(randn({4, 2}));
  Tape tape;
  tape.backward(sum(embedding(ids, 2 * weight, {.sparse = true})));
  CHECK(near(weight.grad(), {2, 2, 0, 0, 0, 0, 4, 4}));
}

TEST_CASE("rows that are set or assigned are checked") {
  const Tensor x = parameter(zeros({3, 2}));
  set_sparse_grad(x, {ones({3, 2}), Tensor({2, 0, 2}, {3})});
  CHECK(near(x.grad(), {1, 1, 0, 0, 2, 2}));
  CHECK_FAILS(set_sparse_grad(x, {ones({1, 2}), Tensor({3}, {1})}), "row 3 is outside");
  CHECK_FAILS(assign_rows(x, Tensor({0}, {1}), ones({2, 2})), "E_CONSTRAINT", "[2, 2]");
  const Tensor counting = reshape(arange(3), {3, 1});
  assign_rows(counting, Tensor({1, 2, 0}, {3}), counting);
  CHECK(near(counting, {2, 0, 1}));
}
