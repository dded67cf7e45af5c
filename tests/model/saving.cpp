// What a model file promises: it gives back the same network, or it is refused.
#include <xtape/layers.hpp>

#include "samples.hpp"

using namespace xtape;
using namespace xtape::testing;

TEST_CASE("a network that was changed since its description is not saved") {
  const TempFolder folder;
  const std::vector<std::function<void(Network&)>> changes{
      [](Network& net) { net.add(Sigmoid()); }, [](Network& net) { net.replace("n1.dropout", Tanh()); },
      [](Network& net) { net.replace("n0", Linear(3, 4, {.bias = false})); },
      [](Network& net) { net.child<FeedForward>("n1").activation = Activation::relu; },
      [](Network& net) { net.replace("n2", LayerNorm(4, 0.1)); }};
  for (const auto& change : changes) {
    Network net("linear(4); feed_forward(5); layer_norm()", {.input = {-1, 3}});
    change(net);
    const Model model(std::move(net));
    CHECK_FAILS(model.save(folder / "m"), "no longer follows its description");
  }
}

TEST_CASE("tied weights stay tied") {
  const TempFolder folder;
  Network net("embedding(5, 3); linear(5, bias=False)", {.input = {-1, 2}});
  net.tensor("n1.weight") = net.tensor("n0.weight");
  Model(std::move(net)).save(folder / "m");
  CHECK(Model::load(folder / "m").network().parameter_count() == 15);
}

TEST_CASE("a model file of version 2 opens") {
  // Tied, with the weight [[1], [2]]: token 1 gives [2, 4].
  const Model model = Model::load(fixture("model/fixtures/version2.safetensors"));
  CHECK(model.network().parameter_count() == 2);
  CHECK(near(model.predict(Tensor({1}, {1, 1})), {2, 4}));
}

TEST_CASE("damage anywhere in a model file is noticed") {
  const TempFolder folder;
  model_for(prepared(bicycles()).encoding, "linear()").save(folder / "m");
  const std::string whole = read_file(folder / "m");
  const Tensor expected = Model::load(folder / "m").predict(table_of(bicycles()));
  for (size_t at = 0; at < whole.size(); at += 3) {
    std::string damaged = whole;
    damaged[at] ^= 1;
    const auto load = [&] { return Model::load(folder.write("damaged", damaged)); };
    if (!fails_with(load, {"E_DATA"})) CHECK(same_bits(load().predict(table_of(bicycles())), expected));
  }

  Safetensors old = read_safetensors(fixture("model/fixtures/version1.safetensors"));
  old.tensors.begin()->second.assign(full({}, NAN, old.tensors.begin()->second.dtype()));
  write_safetensors(folder / "old", old.tensors, old.metadata);
  CHECK_FAILS(Model::load(folder / "old"), "E_DATA", "NaN");
}

TEST_CASE("a row of one cell is written in braces like any other") {
  const Model model = model_for(prepared(bicycles("weight,price", "{0},{3}")).encoding);
  CHECK(same_bits(model.predict({{"weight", "3.5"}}), model.predict(Tensor({3.5}, {1, 1}))));
}
