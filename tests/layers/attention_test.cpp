// Attention across two inputs, shared heads, rotary positions and masks for each head.
#include <xtape/layers.hpp>

#include "../core/cases.hpp"
#include "../pytorch/cases.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

/// Loads the case's weights, and compares the result and every gradient, from the kernel and the definition.
void check_as_in_pytorch(Module& layer, const PyTorchCase& c, const Renames& renames,
                         const std::vector<std::string>& inputs, const std::function<Tensor()>& run,
                         double tolerance = 1e-10) {
  layer.to(c["y"].dtype());
  for (const std::string& input : inputs) c[input].requires_grad(true);
  for (const bool higher_order : {false, true}) {
    layer.load_state(c.folder("state"), {.rename = renames});
    CHECK(near(run(), c["y"], tolerance));
    Tape tape({.higher_order = higher_order});
    tape.backward(run(), c["seed"]);
    for (const std::string& input : inputs) {
      CHECK(near(c[input].grad(), c[input + "_grad"], tolerance));
      c[input].set_grad({});
    }
    layer.load_state(c.folder("grad"), {.rename = renames});  // to bring them under our names
    for (const Tensor& parameter : layer.parameters()) {
      CHECK(near(parameter.grad(), parameter, tolerance));
      parameter.set_grad({});
    }
  }
}

}  // namespace

TEST_CASE("attention across inputs agrees with nn.MultiheadAttention") {
  const bool packed = GENERATE(true, false);
  const PyTorchCase c = pytorch_cases("attention.safetensors").at(packed ? "packed" : "separate");
  MultiheadAttention layer(4, 2, {.bias = packed, .kdim = packed ? 4 : 3, .vdim = packed ? 4 : 5});
  check_as_in_pytorch(layer, c, {}, {"query", "key", "value"}, [&] {
    return layer(c["query"], c["key"], c["value"], {.mask = c["mask"], .lengths = c["lengths"]});
  });
}

TEST_CASE("DecoderLayer agrees with nn.TransformerDecoderLayer") {
  const bool causal = GENERATE(true, false);
  const PyTorchCase c = pytorch_cases("attention.safetensors").at(causal ? "causal_decoder" : "decoder");
  DecoderLayer layer(4, 2, 6, {.dropout = 0, .norm_first = causal, .causal = causal});
  check_as_in_pytorch(layer, c, encoder_renames, {"x", "memory"}, [&] {
    return layer(c["x"], c["memory"], {.memory_mask = c["mask"], .memory_lengths = c["lengths"]});
  });
  CHECK_FAILS(layer(c["x"]), "E_CONSTRAINT", ".memory");
}

TEST_CASE("Llama layers agree with Hugging Face's, whole and a token at a time") {
  const PyTorchCase c = pytorch_cases("attention.safetensors").at("llama");
  Sequential model(Embedding(7, 16), LlamaLayer(16, 4, 6, {.kv_heads = 2}),
                   LlamaLayer(16, 4, 6, {.kv_heads = 2}), RmsNorm(16, 1e-6), Linear(16, 7, {.bias = false}));
  const Renames renames{{"model.embed_tokens", "0"},
                        {"model.layers.0", "1"},
                        {"model.layers.1", "2"},
                        {"model.norm", "3"},
                        {"lm_head", "4"}};
  check_as_in_pytorch(
      model, c, renames, {}, [&] { return model(c["ids"]); }, 1e-4);
  model.load_state(c.folder("state"), {.rename = renames});
  Cache cache;
  for (int64_t t = 0; t < 9; ++t)
    CHECK(near(model(slice(c["ids"], 1, t, t + 1), {.cache = &cache}), slice(c["y"], 1, t, t + 1)));
}

TEST_CASE("shared heads, spare room and masks of four axes follow attention's formula") {
  on_every_instruction_set([] {
    for (uint64_t seed = 0; seed < 24; ++seed) {
      Sizes sizes(seed);
      const int64_t key_heads = sizes.between(1, 2), group = sizes.between(1, 3), heads = key_heads * group;
      const int64_t queries = std::array{1, 2, 5, 37, 1, 260}[seed % 6], keys = sizes.between(1, 35);
      const auto or_one = [&](int64_t extent) { return sizes.between(0, 1) ? extent : 1; };
      const Tensor mask = randn({or_one(2), or_one(heads), or_one(queries), keys}, f64);
      const Tensor visible = randint(0, 3, {2, queries, keys}), shown = unsqueeze(visible, 1);
      const std::vector<Tensor> qkv{randn({2, heads, queries, 5}, f64),
                                    randn({2, key_heads, keys + 2, 5}, f64),
                                    randn({2, key_heads, keys + 2, or_one(3)}, f64)};
      const Function actual = [&](const auto& x) {
        return attention(x[0], x[1], x[2], {.mask = mask, .visible = visible, .key_count = keys});
      };
      const Function formula = [&](const auto& x) {
        const auto own = [&](const Tensor& t) { return repeat_interleave(slice(t, 2, 0, keys), group, 1); };
        const Tensor scores = matmul(x[0], transpose(own(x[1]))) / std::sqrt(5) + mask;
        return matmul(where(shown, softmax(where(shown, scores, -1e4)), 0), own(x[2]));
      };
      INFO("seed " << seed);
      const std::vector<Tensor> expected = value_and_gradients(formula, qkv, f64);
      CHECK(near(actual(qkv), expected[0], 1e-10));
      check_all_near(value_and_gradients(actual, qkv, f64), expected, 1e-10);
      check_all_near(value_and_gradients(actual, qkv, f64, {.check_finite = true}), expected, 1e-10);
    }
  });
}

TEST_CASE("rotary turns each pair by its angle, in both conventions and far from the start") {
  const double fast = 100'001, slow = fast / 10;  // the second pair's speed is 100^(-2/4)
  const Tensor x = floats({0, 0, 0, 0, 1, 0, 0, 2}, {2, 4});
  const double cos_fast = std::cos(fast), sin_fast = std::sin(fast), cos_slow = std::cos(slow),
               sin_slow = std::sin(slow);
  CHECK(near(rotary(x, 100'000, {.base = 100})[1], {cos_fast, -2 * sin_slow, sin_fast, 2 * cos_slow}));
  CHECK(near(rotary(x, 100'000, {.base = 100, .interleaved = true})[1],
             {cos_fast, sin_fast, -2 * sin_slow, 2 * cos_slow}));
  for (const bool interleaved : {false, true}) {
    const Function turn = [&](const auto& v) { return rotary(v[0], 3, {.interleaved = interleaved}); };
    const std::vector<Tensor> input{randn({2, 3, 6}, f64)};
    CHECK(gradcheck(turn, input));
    check_all_near(value_and_gradients(turn, input, f64, {.higher_order = true}),
                   value_and_gradients(turn, input, f64), 1e-12);
  }
}

TEST_CASE("attention's newer forms say what is wrong with their sizes") {
  const Tensor q = zeros({1, 4, 2, 2}), k = zeros({1, 2, 3, 2});
  CHECK_FAILS(attention(q, zeros({1, 3, 2, 2}), zeros({1, 3, 2, 2})), "3 heads of k", "do not divide");
  CHECK_FAILS(attention(q, k, k, {.mask = zeros({1, 2, 2, 3})}), "[1, 4, 2, 3]", "got [1, 2, 2, 3]");
  CHECK_FAILS(attention(q, k, k, {.key_count = 4}), ".key_count", "3 positions");
  CHECK_FAILS(rotary(zeros({2, 3})), "even");
  CHECK_FAILS(GroupedAttention(8, 4, {.kv_heads = 3}), "3 kv_heads do not divide the 4 heads");
  CHECK_FAILS(LlamaLayer(6, 2, 4), "even width, got 3");
  CHECK_FAILS(MultiheadAttention(4, 2, {.kdim = 3})(zeros({1, 2, 4})), "(query, key, value)");
  CHECK_FAILS(MultiheadAttention(4, 2)(zeros({1, 2, 4}), zeros({3, 2, 4})), "E_CONSTRAINT", "[3, 2, 2, 2]");
}
