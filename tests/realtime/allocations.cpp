// What a real-time loop calls takes nothing from the heap once it is warm. This is a program of its own,
// since it replaces operator new to count the calls.
#include <cstdlib>
#include <new>

#include <xtape/optim.hpp>

#include "samples.hpp"

namespace {
thread_local int64_t news = 0;
}

void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return ++news, std::malloc(bytes); }
void* operator new(size_t bytes) {
  if (void* block = operator new(bytes, std::nothrow)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

namespace xtape::testing {
namespace {

int64_t allocations_when_warm(const std::function<void()>& call) {
  for (int round = 0; round < 3; ++round) call();
  const int64_t before = news + pool::misses();
  for (int round = 0; round < 10; ++round) call();
  return news + pool::misses() - before;
}

TEST_CASE("allocations are counted") {
  CHECK(allocations_when_warm([] { chunk(ones({2}), 2); }) == 10);
}

TEST_CASE("a training step with clipping allocates nothing") {
  Network network("linear(8); feed_forward(16); linear()", {{-1, 4}, {-1, 2}});
  const std::vector<Tensor> parameters = network.parameters();
  Adam optimizer(parameters);
  const auto step = [&] {
    Tape tape;
    tape.backward(mse_loss(network(randn({3, 4})), ones({3, 2})));
    clip_grad_norm(parameters, 1e-3);
    optimizer.step();
  };
  CHECK(allocations_when_warm(step) == 0);
}

TEST_CASE("a streaming recurrence allocates nothing") {
  const Network network("gru(5); lstm(4, layers=2)", {{-1, 16, 3}});
  for (const int64_t length : {1, 16}) {
    Cache cache;
    CHECK(allocations_when_warm([&] { network(ones({1, length, 3}), {.cache = &cache}); }) == 0);
  }
}

TEST_CASE("a prediction from a tensor allocates nothing") {
  const Tensor x = randn({40, 3}), sequences = randn({40, 4, 3}), y = randn({40});
  const Tensor lengths = full({40}, 2, DType::int64), ids = randint(0, 9, {40, 4});
  const auto allocations = [](const Model& model, const Tensor& inputs, const Tensor& lengths = {}) {
    return allocations_when_warm([&] { model.predict(inputs, lengths); });
  };
  const auto model_of = [](const Batch& tensors, const std::string& description) {
    return model_for(prepare({.tensors = tensors}, {}).encoding, description);
  };
  CHECK(allocations(Model(Network("linear(2)", {{-1, 3}})), x) == 0);
  CHECK(allocations(model_of({x, y}, "linear()"), x) == 0);
  CHECK(allocations(model_of({x, randint(0, 3, {40})}, "linear()"), x) == 0);
  CHECK(allocations(model_of({sequences, y, lengths}, "gru(4); pool_tokens(); linear()"), sequences,
                    lengths) == 0);
  CHECK(allocations(model_of({ids, y}, "embedding(9, 4); pool_tokens(); linear()"), ids) == 0);
  CHECK(allocations(model_for(prepared(bicycles()).encoding), floats({8, 3, 1}, {1, 3})) == 0);
}

TEST_CASE("the default networks for a table and a series allocate nothing") {
  Encoding skewed = prepared(bicycles()).encoding;
  skewed.targets[0].knee = 1, skewed.targets[0].non_negative = true;
  const Model of_table = model_for(skewed, "ensemble(2, linear_path(number_embedding(2), linear()))");
  CHECK(allocations_when_warm([&] { of_table.predict(ones({1, 3})); }) == 0);
  const Model of_series = model_for(prepared(bicycles(), {.targets = {"price"}, .window = 2}).encoding,
                                    "ensemble(2, relative(level=True, rescale=True, linear_path(linear())))");
  CHECK(allocations_when_warm([&] { of_series.predict(ones({1, 2, 4})); }) == 0);
}

TEST_CASE("a prediction from a plain row allocates nothing, and is the same as from its table") {
  const Model model = model_for(prepared(bicycles()).encoding);
  const Model::Row plain{{"weight", "8.125"}, {"gears", " 3"}, {"frame", "carbon"}, {"owner", "Ada"}};
  CHECK(allocations_when_warm([&] { model.predict(plain); }) == 0);
  for (const auto& [name, cell] : std::vector<Model::Row::value_type>{{"gears", "3"},
                                                                      {"gears", ""},
                                                                      {"gears", "-"},
                                                                      {"gears", "5%"},
                                                                      {"frame", "Steel"},
                                                                      {"frame", "wood"},
                                                                      {"frame", ""},
                                                                      {"owner", "2,5"}}) {
    Model::Row row = plain;
    row[name] = cell;
    const Table table = table_of(fmt::format("weight\tgears\tframe\towner\n{}\t{}\t{}\t{}\n", row["weight"],
                                             row["gears"], row["frame"], row["owner"]));
    INFO(name << ": " << cell);
    CHECK(same_bits(model.predict(row), model.predict(table)));
  }
}

}  // namespace
}  // namespace xtape::testing
