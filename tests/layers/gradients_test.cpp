#include <xtape/layers.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

const std::vector<std::string> every_layer = {"linear(3)",
                                              "feed_forward(5)",
                                              "feed_forward(5, 'silu', dropout=0.3)",
                                              "feed_forward(5, 'gelu_tanh')",
                                              "feed_forward(5, 'quick_gelu', bias=False)",
                                              "swiglu(3)",
                                              "dropout(); tanh(); sigmoid(); relu()",
                                              "layer_norm()",
                                              "rms_norm()",
                                              "flatten()",
                                              "pos_embed(3)",
                                              "pool_tokens()",
                                              "pool_tokens('last')",
                                              "attention(2)",
                                              "grouped_attention(2, 1, rotary_base=10, dropout=0.2)",
                                              "llama_layer(2, 3, kv_heads=1)",
                                              "decoder_layer(2, 3, 'gelu', causal=True)",
                                              "encoder_layer(2, 3)",
                                              "encoder_layer(2, 3, 'gelu', norm_first=True, causal=True)",
                                              "batch_norm()",
                                              "conv1d(2, 2)",
                                              "gru(2)",
                                              "lstm(2, layers=2, bidirectional=True, dropout=0.3)",
                                              "residual(linear(4), gelu())"};

/// A layer on a small padded batch, with the same dropout masks at every call.
struct Probe {
  explicit Probe(const std::string& description)
      : net(description, {.input = x.shape(), .dtype = x.dtype()}) {}
  Tensor operator()() const {
    manual_seed(5);
    return net(x, {.lengths = Tensor({3, 2}, {2}), .memory = sin(x)});
  }
  std::vector<Tensor> leaves() const {
    std::vector<Tensor> all = net.parameters();
    all.push_back(x);
    return all;
  }
  Tensor x = parameter(randn({2, 3, 4}, DType::float64));
  Network net;
};

}  // namespace

TEST_CASE("every layer's gradients agree with finite differences") {
  for (const std::string& description : every_layer) {
    INFO(description);
    manual_seed(0);
    const Probe probe(description);
    CHECK(gradcheck([&] { return probe(); }, probe.leaves()));
  }
}

TEST_CASE("every layer's second derivatives agree with finite differences") {
  for (const std::string& description : every_layer) {
    INFO(description);
    manual_seed(0);
    const Probe probe(description);
    const std::vector<Tensor> leaves = probe.leaves();
    std::vector<Tensor> direction;
    direction.reserve(leaves.size());
    for (const Tensor& leaf : leaves) direction.push_back(randn(leaf.shape(), leaf.dtype()));

    // The Hessian times the direction, on the tape...
    std::vector<Tensor> exact;
    {
      Tape tape({.higher_order = true});
      const std::vector<Tensor> gradients = tape.gradient(sin(probe()), leaves);
      Tensor along = zeros({}, DType::float64);
      for (size_t i = 0; i < leaves.size(); ++i) along += sum(gradients[i] * direction[i]);
      exact = tape.gradient(along, leaves);
    }
    // ...and from the fused kernels' gradients on either side.
    constexpr double step = 1e-6;
    const auto gradients_after = [&](double move) {
      for (size_t i = 0; i < leaves.size(); ++i) leaves[i].assign(leaves[i] + move * direction[i]);
      Tape tape;
      return tape.gradient(sin(probe()), leaves);
    };
    const std::vector<Tensor> above = gradients_after(step), below = gradients_after(-2 * step);
    for (size_t i = 0; i < leaves.size(); ++i)
      CHECK(near(exact[i], (above[i] - below[i]) / (2 * step), 1e-6));
  }
}

TEST_CASE("one step of any layer gives every parameter a gradient") {
  for (const std::string& description : every_layer) {
    const Network net("embedding(5, 4);" + description, {.input = {-1, 3}});
    Tape tape;
    tape.backward(sum(sin(net(randint(0, 5, {4, 3}), {.memory = randn({4, 2, 4})}))));
    for (const auto& named : net.named_parameters()) {
      INFO(description << ": " << named.first);
      REQUIRE(named.second.grad().defined());
      CHECK(l2_norm(named.second.grad()) > 0);
    }
  }
}

TEST_CASE("batch_norm's kernel agrees with its definition, on every instruction set") {
  manual_seed(0);
  for (const std::string& set : instruction_sets()) {
    set_instruction_set(set);
    for (const Shape& shape : {Shape{2, 1}, Shape{65, 19}, Shape{300, 130}}) {
      const std::vector<Tensor> leaves = {parameter(randn(shape) + 3), parameter(randn({shape[1]})),
                                          parameter(randn({shape[1]}))};
      const auto run = [&](bool by_definition) {
        Tape tape({.higher_order = by_definition});
        const BatchNormalized batch = batch_norm(leaves[0], leaves[1], leaves[2]);
        std::vector<Tensor> all = tape.gradient(sin(batch.y), leaves);
        all.insert(all.end(), {batch.y, batch.mean, batch.variance});
        return all;
      };
      const std::vector<Tensor> fused = run(false), defined = run(true);
      for (size_t i = 0; i < fused.size(); ++i) CHECK(near(fused[i], defined[i], 1e-4));
    }
  }
  set_instruction_set(instruction_sets().front());
}
