// Reordering and copying a cache. What the whole sequence gives without one is the right result.
#include <thread>

#include <xtape/layers.hpp>

#include "../core/cases.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

Network every_kind_of_state() {
  manual_seed(0);
  Network net(R"(embedding(7, 8); encoder_layer(2, 6, causal=True); llama_layer(4, 6, kv_heads=2)
                 residual(conv1d(4, 3, causal=True), gru(8)); decoder_layer(2, 6, causal=True); linear(3))",
              {.input = {-1, 4}, .dtype = f64});
  net.eval();
  return net;
}

/// Some sequences, with the cache that has seen them.
struct Beams {
  /// Passes more tokens, and compares with a call on all of them.
  Verdict extend(const Module& net, const Tensor& more) {
    const Tensor piece = net(more, {.cache = &cache, .memory = memory});
    ids = concat({ids, more}, 1);
    return near(piece, slice(net(ids, {.memory = memory}), 1, -more.shape()[1], ids.shape()[1]), 1e-10);
  }
  Verdict extend(const Module& net, int64_t count) {
    return extend(net, randint(0, 7, {ids.shape()[0], count}));
  }
  void reorder(const Tensor& rows) {
    cache.reorder(rows);
    ids = ids[rows];
    memory = memory[rows];
  }

  Tensor ids = zeros({3, 0}, i64), memory = randn({3, 2, 8}, f64);
  Cache cache;
};

/// Leaves a tensor of this shape in the cache.
struct Keeps : Module {
  explicit Keeps(const Shape& shape) : shape(shape) {}
  Tensor forward(const Tensor& x) const override {
    *cache_slot("keeps", true) = zeros(shape);
    return x;
  }
  Shape shape;
};

}  // namespace

TEST_CASE("a cache stays right through reorderings, copies and failed calls") {
  const Network net = every_kind_of_state();
  Sizes sizes(1);
  std::vector<Beams> copies(2);
  for (int turn = 0; turn < 100; ++turn) {
    INFO("turn " << turn);
    Beams& beams = copies[sizes.between(0, 1)];
    REQUIRE(beams.extend(net, sizes.between(0, 3) == 0 ? 3 : 1));
    const int64_t batch = beams.ids.shape()[0], event = sizes.between(0, 9);
    if (event < 6) beams.reorder(randint(0, batch, {event == 0 ? sizes.between(2, 4) : batch}));
    if (event == 6) copies = {beams, beams};
    // Without a memory it fails in the last layer, after the others have added their keys.
    if (event == 7) CHECK_FAILS(net(randint(0, 7, {batch, 2}), {.cache = &beams.cache}), ".memory");
  }
  CHECK(copies[0].cache.position() > 64);  // so its room has grown
}

TEST_CASE("copies of a cache go on independently on their own threads", "[threads]") {
  const Network net = every_kind_of_state();
  Beams prompt;
  REQUIRE(prompt.extend(net, 4));
  std::vector<Beams> copies(3, prompt);
  std::array<bool, 3> right{};
  {
    std::vector<std::jthread> threads(copies.size());
    for (size_t i = 0; i < copies.size(); ++i)
      threads[i] = std::jthread([&, i] {
        right[i] = copies[i].extend(net, full({3, 2}, i, i64)) && copies[i].extend(net, 1);
      });
  }
  CHECK(right == std::array{true, true, true});
  CHECK(prompt.extend(net, 1));
}

TEST_CASE("gradients reach the earlier pieces through a reordered cache") {
  LlamaLayer layer(8, 4, 6, {.kv_heads = 2});
  layer.to(f64);
  const Tensor rows({1, 1}, {2});
  const Function in_pieces = [&](const auto& x) {
    Cache cache;
    layer(x[0], {.cache = &cache});
    cache.reorder(rows);
    return layer(x[1], {.cache = &cache});
  };
  const Function whole = [&](const auto& x) { return slice(layer(concat({x[0][rows], x[1]}, 1)), 1, 3, 4); };
  const std::vector<Tensor> pieces{randn({2, 3, 8}), randn({2, 1, 8})};
  check_all_near(value_and_gradients(in_pieces, pieces, f64), value_and_gradients(whole, pieces, f64), 1e-10);
}

TEST_CASE("with a cache, .visible hides the padding in front of a shorter prompt") {
  const LlamaLayer layer(8, 2, 6);
  const Tensor x = randn({1, 5, 8}), real = reshape(arange(5) >= 2, {1, 1, 1, 5});
  Cache cache;
  layer(slice(x, 1, 0, 4), {.cache = &cache, .visible = slice(real, 3, 0, 4)});
  CHECK(near(layer(slice(x, 1, 4, 5), {.cache = &cache, .visible = real}),
             slice(layer(slice(x, 1, 2, 5)), 1, 2, 3)));
}

TEST_CASE("a cache notices a memory that was changed in place") {
  const DecoderLayer layer(4, 2, 6, {.dropout = 0, .causal = true});
  const Tensor x = randn({1, 2, 4}), memory = randn({1, 3, 4});
  Cache cache;
  layer(slice(x, 1, 0, 1), memory, {.cache = &cache});
  memory.assign(randn({1, 3, 4}));
  CHECK(near(layer(slice(x, 1, 1, 2), memory, {.cache = &cache}), slice(layer(x, memory), 1, 1, 2)));
}

TEST_CASE("a cache refuses what would mix up its rows or its layers") {
  const MultiheadAttention first(4, 2, {.causal = true}), second(4, 2, {.causal = true});
  const Tensor x = randn({2, 1, 4});
  Cache cache;
  CHECK_FAILS(cache.reorder(Tensor({0}, {1})), "E_STATE", "after the first");
  first(x, {.cache = &cache});
  CHECK_FAILS(second(x, {.cache = &cache}), "E_STATE", "another module");
  CHECK_FAILS(first(randn({3, 1, 4}), {.cache = &cache}), "E_CONSTRAINT", "reorder()");
  CHECK_FAILS(cache.reorder(Tensor({0, 2}, {2})), "row 2", "batch of 2");
  CHECK_FAILS(cache.reorder(zeros({2})), "int64");

  const Keeps time_first({5, 2});
  cache = {};
  time_first(x, {.cache = &cache});
  CHECK_FAILS(cache.reorder(Tensor({1, 0}, {2})), "E_STATE", "[5, 2]");
}
