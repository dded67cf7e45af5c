#include <cmath>

#include <xtape/layers.hpp>
#include <xtape/optim.hpp>

#include "../pytorch/cases.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

/// Depends on everything that a run gives.
Tensor loss_of(const RecurrentResult& result) {
  const Tensor loss = sum(sin(result.output)) + sum(sin(result.last.hidden));
  return result.last.cell.defined() ? loss + sum(sin(result.last.cell)) : loss;
}

/// One pass of a cell over random sequences, from a random state.
struct RandomPass {
  RandomPass(RecurrentCell cell, int64_t batch, int64_t length, int64_t hidden, DType dtype) : cell(cell) {
    const auto leaf = [&](const Shape& shape, double scale = 1) {
      return leaves.emplace_back(parameter(randn(shape, dtype) * scale));
    };
    const int64_t gates = gate_count(cell) * hidden;
    x = leaf({batch, length, 2});
    weights = {leaf({gates, 2}), leaf({gates, hidden}, 1 / std::sqrt(hidden)), leaf({gates}), leaf({gates})};
    options.first.hidden = leaf({batch, hidden});
    if (cell == RecurrentCell::lstm) options.first.cell = leaf({batch, hidden});
  }
  RecurrentResult operator()() const { return recurrence(cell, x, weights, options); }
  /// The output, and every gradient.
  std::vector<Tensor> results(bool by_definition) const {
    Tape tape({.higher_order = by_definition});
    const RecurrentResult result = (*this)();
    std::vector<Tensor> all = tape.gradient(loss_of(result), leaves);
    all.push_back(result.output);
    return all;
  }

  RecurrentCell cell;
  Tensor x;
  RecurrentWeights weights;
  RecurrenceOptions options;
  std::vector<Tensor> leaves;
};

}  // namespace

TEST_CASE("Gru and Lstm load PyTorch's weights and follow it step for step") {
  const auto cases = pytorch_cases("recurrent.safetensors");
  REQUIRE(cases.size() == 6);
  const DType dtype = GENERATE(DType::float64, DType::float32);
  const bool by_definition = GENERATE(false, true);
  const double tolerance = dtype == DType::float64 ? 1e-10 : 2e-5;
  for (const auto& named : cases) {
    const PyTorchCase& c = named.second;
    CAPTURE(c.description, dtype, by_definition);
    const auto leaf = [&](const char* name) {
      return c[name].defined() ? parameter(c[name].to(dtype)) : Tensor();
    };
    const Tensor x = leaf("x");
    const RecurrentState first{leaf("hidden"), leaf("cell")};
    Network net(c.description, {.input = x.shape(), .dtype = dtype});
    auto& layer = net.child<Recurrent>("n0");
    layer.load_state(c.folder("state"));
    const auto backward = [&] {
      Tape tape({.higher_order = by_definition});
      RecurrentResult result = layer.run(x, first, c["lengths"]);
      tape.backward(loss_of(result));
      return result;
    };

    const RecurrentResult result = backward();
    CHECK(near(result.output, c["y"], tolerance));
    CHECK(near(result.last.hidden, c["last_hidden"], tolerance));
    CHECK(near(x.grad(), c["x_grad"], tolerance));
    CHECK(near(first.hidden.grad(), c["hidden_grad"], tolerance));
    if (first.cell.defined()) {
      CHECK(near(result.last.cell, c["last_cell"], tolerance));
      CHECK(near(first.cell.grad(), c["cell_grad"], tolerance));
    }
    for (const auto& [name, expected] : c.folder("grad"))
      CHECK(near(layer.tensor(name).grad(), expected, tolerance));

    Adam optimizer(layer.parameters(), {.lr = 0.01});
    for (int step = 0; step < 10; ++step) {
      if (step > 0) backward();
      optimizer.step();
    }
    std::vector<Tensor> trained;
    for (const Tensor& p : layer.parameters()) trained.push_back(flatten(p));
    CHECK(near(concat(trained), c["trained"], tolerance));
  }
}

TEST_CASE("a recurrence's gradients agree with finite differences") {
  manual_seed(0);
  RandomPass pass(GENERATE(RecurrentCell::gru, RecurrentCell::lstm), 3, 4, 2, DType::float64);
  pass.options.reversed = GENERATE(false, true);
  pass.options.lengths = Tensor({4, 0, 2}, {3});
  CHECK(gradcheck([&] { return loss_of(pass()); }, pass.leaves));
}

TEST_CASE("a recurrence's kernels agree with its definition, on every instruction set") {
  manual_seed(0);
  const RecurrentCell cell = GENERATE(RecurrentCell::gru, RecurrentCell::lstm);
  const DType dtype = GENERATE(DType::float32, DType::float64);
  // Each height of tile, sequences too short to pack for, widths around the vectors' and the panels', and
  // none.
  for (const Shape& size : {Shape{1, 9, 20}, Shape{2, 5, 67}, Shape{3, 2, 16}, Shape{7, 4, 1},
                            Shape{17, 6, 37}, Shape{0, 5, 3}, Shape{2, 0, 3}}) {
    RandomPass pass(cell, size[0], size[1], size[2], dtype);
    pass.options.reversed = size[0] % 3 == 1;
    if (size[0] > 2) pass.options.lengths = randint(0, size[1] + 1, {size[0]});
    const std::vector<Tensor> defined = pass.results(true);
    for (const std::string& set : instruction_sets()) {
      CAPTURE(name_of(cell), dtype, size, set);
      set_instruction_set(set);
      const std::vector<Tensor> fused = pass.results(false);
      for (size_t i = 0; i < fused.size(); ++i)
        CHECK(near(fused[i], defined[i], dtype == DType::float32 ? 1e-4 : 1e-12));
      CHECK(same_bits(pass().output, fused.back()));  // with no tape, and so nothing kept
    }
  }
  set_instruction_set(instruction_sets().front());
}

TEST_CASE("a recurrence gives the same bits on any number of threads", "[threads]") {
  manual_seed(0);
  const int threads_before = num_threads();
  const RecurrentCell cell = GENERATE(RecurrentCell::gru, RecurrentCell::lstm);
  // Divided by sequences; by columns; both ways; and by the product itself, being too short to pack for.
  for (const Shape& size : {Shape{7, 30, 21}, Shape{1, 5, 203}, Shape{9, 4, 203}, Shape{6, 2, 203}}) {
    const RandomPass pass(cell, size[0], size[1], size[2], DType::float32);
    set_num_threads(1);
    const std::vector<Tensor> alone = pass.results(false);
    for (const int threads : {2, 5}) {
      CAPTURE(size, threads);
      set_num_threads(threads);
      const std::vector<Tensor> shared = pass.results(false);
      for (size_t i = 0; i < alone.size(); ++i) CHECK(same_bits(shared[i], alone[i]));
    }
  }
  set_num_threads(threads_before);
}

TEST_CASE("a recurrence can be differentiated twice over on one tape, whatever its padding holds") {
  RandomPass pass(GENERATE(RecurrentCell::gru, RecurrentCell::lstm), 1, 5, 3, DType::float32);
  pass.options.lengths = Tensor({4}, {1});
  pass.x[0][4].assign(full({2}, std::nan("")));
  Tape tape;
  const Tensor loss = loss_of(pass());
  const std::vector<Tensor> once = tape.gradient(loss, pass.leaves);
  tape.backward(loss);
  for (size_t i = 0; i < once.size(); ++i) {
    CHECK(all_finite(once[i]));
    CHECK(same_bits(pass.leaves[i].grad(), once[i]));
  }
}

TEST_CASE("a sequence goes on from a cache or from its last state") {
  const Lstm lstm(3, 5, {.layers = 2});
  const Tensor x = randn({2, 12, 3}), whole = lstm(x);
  Cache cache;
  RecurrentState state;
  for (const int64_t count : {6, 0, 1, 1, 4}) {
    const int64_t start = cache.position();
    const Tensor piece = slice(x, 1, start, start + count), expected = slice(whole, 1, start, start + count);
    CHECK(near(lstm(piece, {.cache = &cache}), expected));
    const RecurrentResult result = lstm.run(piece, state);
    CHECK(near(result.output, expected));
    state = result.last;
  }
}

TEST_CASE("a recurrence drops out between its layers, and only in training") {
  Gru two(3, 40, {.layers = 2, .dropout = 0.5}), one(3, 40, {.dropout = 0.5});
  const Tensor x = randn({1, 3, 3});
  CHECK_FALSE(near(two(x), two(x)));
  CHECK(same_bits(one(x), one(x)));
  two.eval();
  CHECK(same_bits(two(x), two(x)));
}

TEST_CASE("Gru and Lstm say what is wrong") {
  const Tensor x = zeros({2, 5, 3});
  const Gru gru(3, 4, {.bidirectional = true});
  CHECK_FAILS(Lstm(3, 4, {.layers = 0}), "lstm", "layers must be 1 to");
  CHECK_FAILS(Lstm(3, 4, {.dropout = 2}), "lstm", "dropout");
  CHECK_FAILS(NetworkPlan("lstm(4, layers=9999999999)", {.input = x.shape()}), "layers must be 1 to");
  CHECK_FAILS(gru(zeros({2, 5, 7})), "gru", "last axis is 7", "takes 3");
  CHECK_FAILS(gru.run(x, {zeros({2, 4})}), "first state", "[2, 2, 4]", "got [2, 4]");
  CHECK_FAILS(gru.run(x, {zeros({2, 2, 4}), zeros({2, 2, 4})}), "only an LSTM");
  CHECK_FAILS(gru.run(x, {zeros({2, 2, 4}, DType::float64)}), "float64");
  CHECK_FAILS(gru.run(x, {}, Tensor({5, 6}, {2})), "length 6");
  CHECK_FAILS(gru.run(x, {}, Tensor({5}, {1})), "lengths [2]");
  CHECK_FAILS(recurrence(RecurrentCell::lstm, x, {gru.weight_ih_l0, gru.weight_hh_l0}),
              "[4 * hidden, hidden]");
  Cache cache;
  CHECK_FAILS(gru(x, {.cache = &cache}), "E_STATE", "without a cache");
  CHECK_FALSE(NetworkPlan("gru(4, bidirectional=True)", {.input = x.shape()}).streams());
}
