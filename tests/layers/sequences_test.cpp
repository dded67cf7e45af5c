#include <cmath>

#include <xtape/layers.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

/// A user's container, which knows nothing of masks or lengths.
struct PlainWrapper : Module {
  explicit PlainWrapper(Network inner) : inner(std::move(inner)) {}
  Tensor forward(const Tensor& x) const override { return inner(x); }
  void members(Members& m) override { m("inner", inner); }
  Network inner;
};

}  // namespace

TEST_CASE("each sequence of a padded batch gives what it gives alone") {
  const std::string body = GENERATE("relu()", "attention(2)", "residual(encoder_layer(2, 6, causal=True))",
                                    "conv1d(3, 4); conv1d(3, 3, dilation=2)", "gru(3); gru(2)",
                                    "lstm(3, 2, bidirectional=True)", "batch_norm()");
  const std::string mode = GENERATE("mean", "first", "last");
  CAPTURE(body, mode);
  PlainWrapper model(
      Network("pos_embed(6);" + body + "; pool_tokens('" + mode + "')", {.input = {-1, 6, 4}}));
  model.eval();
  const std::vector<int64_t> lengths = {6, 1, 4};
  const Tensor x = randn({3, 6, 4}), together = model(x, {.lengths = Tensor(lengths, {3})});
  for (int64_t b = 0; b < 3; ++b) {
    CHECK(near(slice(together, 0, b, b + 1), model(slice(slice(x, 0, b, b + 1), 1, 0, lengths[b]))));
  }
}

TEST_CASE("pooling and flattening ignore whatever the padding holds") {
  const double nan = std::nan("");
  const Tensor x = floats({1, 2, 6, 4, 8, nan, nan, nan, nan}, {3, 3, 1});
  const Context padded{.lengths = Tensor({3, 2, 0}, {3})};
  CHECK(near(PoolTokens()(x, padded), {3, 6, 0}));
  CHECK(near(PoolTokens(Pool::first)(x, padded), {1, 4, 0}));
  CHECK(near(PoolTokens(Pool::last)(x, padded), {6, 8, 0}));
  CHECK(near(Flatten()(x, padded), floats({1, 2, 6, 4, 8, 0, 0, 0, 0}, {3, 3})));
  for (const char* description : {"gru(2)", "conv1d(2, 3)", "batch_norm()"}) {
    CHECK(all_finite(Network(description, {.input = x.shape()})(x, padded)));
  }
}

TEST_CASE("the context ends with its call, even one that fails") {
  const PoolTokens pool;
  const Tensor x = ones({2, 3, 1});
  CHECK_FAILS(pool(x, {.lengths = Tensor({3, 4}, {2})}), "lengths", "0 to 3", "got 4");
  CHECK_FAILS(pool(x, {.lengths = Tensor({-1, 1}, {2})}), "lengths", "got -1");
  CHECK_FAILS(pool(x, {.lengths = Tensor({1}, {1})}), "lengths", "int64 [2]");
  CHECK_FAILS(pool(x, {.lengths = ones({2})}), "lengths", "float32");
  CHECK_FALSE(call_context().lengths.defined());
}

TEST_CASE("a row whose keys are all masked attends to nothing, with finite gradients") {
  const EncoderLayer layer(4, 2, 6);
  const Tensor x = parameter(randn({2, 3, 4}));
  const Context hidden{.mask = full({3, 3}, -INFINITY)};
  CHECK(l2_norm(layer.self_attn(x, hidden)) == 0);
  Tape tape;
  tape.backward(sum(sin(layer(x, hidden))));
  for (const Tensor& p : layer.parameters()) CHECK(all_finite(p.grad()));
  CHECK(all_finite(x.grad()));
}

TEST_CASE("a call's comparison hides keys as .visible, and is refused as .mask") {
  const MultiheadAttention layer(4, 2);
  const Tensor x = randn({2, 3, 4}), past = less(arange(3), reshape(arange(1, 4), {3, 1}));
  CHECK(near(layer(x, {.visible = past}), layer(x, {.mask = where(past, 0, -INFINITY)})));
  CHECK_FAILS(layer(x, {.mask = past}), "E_CONSTRAINT", ".visible");
}

TEST_CASE("a layer's weight refuses *=, which would part it from the optimizer's handle") {
  MultiheadAttention layer(4, 2);
  CHECK_FAILS(layer.in_proj_weight *= 0.5, "E_STATE", "assign");
  layer.freeze();
  for (Tensor p : layer.parameters()) CHECK_FAILS(p -= 1, "E_STATE", "assign");
}

TEST_CASE("sequence layers say what is wrong with their input") {
  CHECK_FAILS(MultiheadAttention(10, 3), "E_CONSTRAINT", "3 heads do not divide the width 10");
  CHECK_FAILS(EncoderLayer(10, 0, 4), "E_CONSTRAINT", "heads");
  CHECK_FAILS(EncoderLayer(4, 2, 4)(zeros({3, 4})), "self_attn", "[B, T, D]", "[3, 4]");
  CHECK_FAILS(PosEmbed(4, 2)(zeros({1, 5, 2})), "E_CONSTRAINT", "5 positions", "max_len is 4");
  CHECK_FAILS(PosEmbed(4, 2)(zeros({1, 3, 1})), "[B, T, 2]");
  CHECK_FAILS(Embedding(4, 2)(Tensor({7}, {1, 1})), "E_CONSTRAINT", "7");
  CHECK_FAILS(BatchNorm(3)(zeros({4, 1})), "[B, 3]", "[4, 1]");
  CHECK_FAILS(Conv1d(3, 2, 2)(zeros({1, 4, 2})), "[B, T, 3]");
  CHECK_FAILS(Gru(3, 2)(zeros({4, 3})), "[B, T, D]");
  CHECK_FAILS(PoolTokens("men"), "did you mean \"mean\"");
}

TEST_CASE("empty batches and sequences pass through") {
  const Network net("pos_embed(4); batch_norm(); encoder_layer(2, 3); conv1d(3, 2); gru(2)",
                    {.input = {-1, 4, 4}});
  CHECK(net(zeros({0, 4, 4})).shape() == Shape{0, 4, 2});
  CHECK(net(zeros({2, 0, 4})).shape() == Shape{2, 0, 2});
}

TEST_CASE("BatchNorm takes a batch of one with its running statistics, and keeps precision far from 0") {
  const BatchNorm norm(1);
  CHECK(near(norm(full({1, 1}, 3)), std::vector{3.0}, 1e-4));
  CHECK(norm.num_batches_tracked.item() == 0);
  CHECK(near(norm(floats({40000, 40001, 40002, 40003}, {4, 1})), {-1.3416, -0.4472, 0.4472, 1.3416}, 1e-4));
}

TEST_CASE("a dilation far longer than the sequence costs nothing") {
  const Conv1d conv(1, 1, 3, {.dilation = 2'000'000'000});
  const Tensor x = randn({1, 4, 1});
  CHECK(near(conv(x), x * slice(conv.weight, 2, 1, 2) + conv.bias));
}

TEST_CASE("a sequence fed in pieces with a cache gives what it gives whole") {
  Network net(R"(embedding(7, 4); pos_embed(9); repeat(2, encoder_layer(2, 6, causal=True))
                 residual(conv1d(4, 3, dilation=2, causal=True), gru(4)); batch_norm(); linear(7))",
              {.input = {-1, 9}});
  net.eval();
  REQUIRE(net.plan().streams());
  const Tensor ids = randint(0, 7, {2, 9}), whole = net(ids);
  Cache cache;
  for (const int64_t count : {3, 1, 1, 4}) {
    const int64_t start = cache.position();
    CHECK_FAILS(net(randint(0, 7, {3, 1}), {.cache = &cache}) + zeros({2, 1, 7}), "E_CONSTRAINT");
    if (start == 0) cache = Cache();  // only a later call can notice another batch size
    CHECK(near(net(slice(ids, 1, start, start + count), {.cache = &cache}),
               slice(whole, 1, start, start + count)));
  }
  CHECK_FAILS(net(slice(ids, 1, 0, 1), {.cache = &cache}), "10 positions", "max_len is 9");
}

TEST_CASE("layers that need the whole sequence refuse a cache") {
  for (const char* description : {"attention(1)", "residual(conv1d(2, 3))", "pool_tokens()", "flatten()"}) {
    const Network net(description, {.input = {-1, 3, 2}});
    Cache cache;
    CHECK_FALSE(net.plan().streams());
    CHECK_FAILS(net(zeros({1, 3, 2}), {.cache = &cache}), "E_STATE", "without a cache");
    CHECK(cache.position() == 0);
  }
}
