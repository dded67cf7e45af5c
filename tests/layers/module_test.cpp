#include <thread>

#include <xtape/layers.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

struct TwoLayers : Module {
  Tensor forward(const Tensor& x) const override { return second(drop(first(x))) * scale; }
  void members(Members& m) override {
    m("first", first);
    m("drop", drop);
    m("second", second);
    m.buffer("scale", scale);
    m.buffer("calls", calls);
  }
  Linear first{2, 2}, second{2, 2, {.bias = false}};
  Dropout drop{0.5};
  Tensor scale = ones({2}), calls = zeros({}, DType::int64);
};

using NameList = std::vector<std::string>;

NameList keys_of(const State& state) {
  NameList names;
  for (const auto& [name, tensor] : state) names.push_back(name);
  return names;
}

}  // namespace

static_assert(std::is_move_constructible_v<EncoderLayer> && !std::is_copy_constructible_v<EncoderLayer>);
static_assert(std::is_move_assignable_v<Network> && !std::is_copy_constructible_v<Network>);

TEST_CASE("members give parameters and state") {
  const TwoLayers model;
  CHECK(model.parameter_count() == 10);
  CHECK(model.named_parameters().at(2).first == "second.weight");
  CHECK(model.parameters().at(1).is(model.first.bias));
  CHECK(keys_of(model.state()) == NameList{"calls", "first.bias", "first.weight", "scale", "second.weight"});
}

TEST_CASE("a vector of members is numbered") {
  struct Stack : Module {
    Tensor forward(const Tensor& x) const override { return x; }
    void members(Members& m) override { m("blocks", blocks); }
    std::vector<RmsNorm> blocks;
  } stack;
  for (int i = 0; i < 2; ++i) stack.blocks.emplace_back(3);
  CHECK(keys_of(stack.state()) == NameList{"blocks.0.weight", "blocks.1.weight"});
}

TEST_CASE("train, eval, to and freeze reach every member") {
  TwoLayers model;
  CHECK(model.drop.training());
  model.eval();
  CHECK_FALSE((model.training() || model.drop.training()));

  const Tensor weight = model.first.weight;
  model.to(DType::float64);
  CHECK((weight.dtype() == DType::float64 && model.scale.dtype() == DType::float64));
  CHECK(model.calls.dtype() == DType::int64);
  CHECK_FAILS(model.to(DType::int64), "E_CONSTRAINT");

  model.first.freeze();
  Tape tape;
  tape.backward(sum(model(ones({1, 2}, DType::float64))));
  CHECK_FALSE(weight.grad().defined());
  CHECK(model.second.weight.grad().defined());
  model.freeze(false);
  CHECK(weight.requires_grad());
  CHECK_FALSE(model.scale.requires_grad());
}

TEST_CASE("state is a snapshot, and loading converts and keeps the tensors") {
  TwoLayers model, wide;
  const Tensor weight = model.first.weight, before = weight.clone();
  const State best = model.state();
  weight.assign(zeros({2, 2}));
  model.load_state(best);
  CHECK(same_bits(weight, before));
  weight.assign(zeros({2, 2}));
  CHECK(same_bits(best.at("first.weight"), before));

  wide.to(DType::float64);
  wide.load_state(best);
  CHECK(same_bits(wide.first.weight, before.to(DType::float64)));
}

TEST_CASE("a strict load reports everything and changes nothing, and a partial one loads what fits") {
  TwoLayers model;
  const Tensor before = model.first.weight.clone();
  const State given = {
      {"first.weight", ones({2, 2})}, {"first.bias", ones({1})}, {"calls", ones({})}, {"extra", ones({})}};
  CHECK_FAILS(model.load_state(given), "E_CONSTRAINT", "missing: second.weight, scale", "unexpected: extra",
              "first.bias (expected float32 [2], got float32 [1])", "calls (expected int64");
  CHECK(same_bits(model.first.weight, before));

  const LoadReport rest = model.load_state(given, {.strict = false});
  CHECK(near(model.first.weight, {1, 1, 1, 1}));
  CHECK(rest.missing == NameList{"second.weight", "scale"});
  CHECK(rest.unexpected == NameList{"extra"});
  CHECK(rest.misshapen == NameList{"first.bias", "calls"});
}

TEST_CASE("a tied tensor counts once, saves under both names and loads from either") {
  TwoLayers model;
  model.tensor("second.weight") = model.first.weight;
  CHECK(model.parameter_count() == 6);
  for (const std::string name : {"first.weight", "second.weight"}) {
    State state = model.state();
    CHECK(same_bits(state.at("first.weight"), state.at("second.weight")));
    state.erase(name == "first.weight" ? "second.weight" : "first.weight");
    state[name] = randn({2, 2});
    model.load_state(state);
    CHECK(same_bits(model.second.weight, state[name]));
  }
  model.to(DType::float64);
  CHECK(model.second.weight.is(model.first.weight));
  CHECK_FAILS(model.load_state(TwoLayers().state()), "second.weight", "tied");
}

TEST_CASE("renames match whole segments, once, and undo") {
  const Sequential model(Sequential(RmsNorm(1), RmsNorm(1)), RmsNorm(1));
  const auto theirs = [&](const Renames& renames) {
    const State state = model.state({.rename = renames});
    Sequential other(Sequential(RmsNorm(1), RmsNorm(1)), RmsNorm(1));
    CHECK(other.load_state(state, {.rename = renames}).empty());
    return keys_of(state);
  };
  CHECK(theirs({{"g", "weight"}, {"x", "eight"}}) == NameList{"0.0.g", "0.1.g", "1.g"});
  CHECK(theirs({{"0", "1"}, {"1", "0"}}) == NameList{"0.weight", "1.0.weight", "1.1.weight"});
  CHECK(theirs({{"a", "0"}, {"b.c", "0.1"}}) == NameList{"1.weight", "a.a.weight", "b.c.weight"});
  CHECK(theirs({{"module", ""}}) == NameList{"module.0.0.weight", "module.0.1.weight", "module.1.weight"});
  CHECK_FAILS(model.state({.rename = {{"1", "0"}}}), "two tensors", "1.1.weight");
}

TEST_CASE("members are found by name") {
  Network net("linear(3); residual(feed_forward(5))", {.input = {-1, 2}});
  CHECK(net.child<FeedForward>("n1.n0").up.weight.is(net.tensor("n1.n0.up.weight")));
  CHECK_FAILS(net.tensor("n0.wieght"), "did you mean \"n0.weight\"");
  CHECK_FAILS(net.child("n1.n7"), "did you mean");
  CHECK_FAILS(net.child<Gru>("n0"), "another type");
}

TEST_CASE("errors name the layer's path, after a move too") {
  Sequential built(Relu(), Residual(Linear(3, 4), SwiGlu(5, 2)));
  const Sequential model = std::move(built);
  CHECK_FAILS(model(zeros({2, 3})), "1.1.", "(linear)", "[2, 4]");
  CHECK_FAILS(Residual(Linear(3, 1))(zeros({2, 3})), "residual", "[2, 3]", "[2, 1]");

  Network net("relu(); linear(2)", {.input = {-1, 2}});
  net.tensor("n1.weight").assign(full({}, 3e38));
  const Tape tape({.check_finite = true});
  CHECK_FAILS(net(ones({1, 2})), "E_NUMERIC", "n1");
}

TEST_CASE("threads share a model in eval mode, each with its own context") {
  Network net("encoder_layer(2, 8); batch_norm(); pool_tokens()", {.input = {-1, 5, 4}});
  net.eval();
  const Tensor x = randn({1, 5, 4});
  const auto run = [&](int64_t length) { return net(x, {.lengths = Tensor({length}, {1})}); };
  std::array<Tensor, 4> results;
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] {
      for (int repeat = 0; repeat < 50; ++repeat) results.at(i) = run(i + 1);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (int i = 0; i < 4; ++i) CHECK(same_bits(results.at(i), run(i + 1)));
}

TEST_CASE("containers take layers, and other containers") {
  const Tensor x = floats({-1, 2}, {1, 2});
  CHECK(near(Residual(Sequential(Relu(), Tanh()))(x), x + tanh(relu(x))));
  Sequential model;
  const Linear& head = model.add("head", Linear(2, 3));
  model.add(Sigmoid());
  CHECK(near(model(x), sigmoid(head(x))));
  CHECK(keys_of(model.state()) == NameList{"head.bias", "head.weight"});
}
