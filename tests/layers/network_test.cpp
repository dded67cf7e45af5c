#include <xtape/layers.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

struct Scaled : Module {
  Scaled(int64_t width, double start) : block(width, 2 * width), gain(parameter(randn({width}) + start)) {}
  Tensor forward(const Tensor& x) const override { return gain * block(x); }
  void members(Members& m) override {
    m("block", block);
    m("gain", gain);
  }
  FeedForward block;
  Tensor gain;
};

void check_plan_matches_build(const Network& net, const Tensor& x) {
  const auto built = Members::of(net).tensors;
  const auto planned = net.plan().tensors();
  REQUIRE(planned.size() == built.size());
  for (size_t i = 0; i < built.size(); ++i) {
    CHECK(planned[i].name == built[i].name);
    CHECK(planned[i].shape == built[i].tensor->shape());
    CHECK(planned[i].is_parameter == built[i].is_parameter);
  }
  CHECK(net.plan().parameter_count() == net.parameter_count());
  CHECK(net(x).shape() == net.plan().output().with(0, x.shape()[0]));
}

}  // namespace

TEST_CASE("the summary") {
  Network net(R"(linear(32); feed_forward(96, activation="silu"); linear())",
              {.input = {-1, 16}, .output = {-1, 10}});
  CHECK(net.summary() ==
        "Network: [B, 16] -> [B, 10]  dtype=float32\n"
        "index  name  operation     input shapes  output shapes\n"
        "0      n0    linear        x=[B, 16]     out=[B, 32]\n"
        "1      n1    feed_forward  x=[B, 32]     out=[B, 32]\n"
        "2      n2    linear        x=[B, 32]     out=[B, 10]\n"
        "\n"
        "Parameters: 7,146");
  net.to(DType::float64);
  CHECK(net.summary().starts_with("Network: [B, 16] -> [B, 10]  dtype=float64\n"));
}

TEST_CASE("parameter counts") {
  const auto count = [](const char* description, const Shape& input, const Shape& output) {
    return Network(description, {.input = input, .output = output}).parameter_count();
  };
  CHECK(count("feed_forward(64)", {-1, 32}, {-1, 32}) == 4192);
  CHECK(count("linear(32); feed_forward(96, activation=\"silu\"); linear()", {-1, 16}, {-1, 10}) == 7146);
  CHECK(count("feed_forward(64, activation=\"gelu_tanh\")", {-1, 8, 24}, {-1, 8, 24}) == 3160);
  CHECK(count("feed_forward(32, bias=False)", {-1, 4, 16}, {-1, 4, 16}) == 1024);
}

TEST_CASE("names: repeat unrolls in place, and residual numbers its own children") {
  const Network net(
      "repeat(2, rms_norm(), relu()); residual(relu(), repeat(2, rms_norm())); rms_norm(name='last')",
      {.input = {-1, 2}});
  std::vector<std::string> names;
  for (const auto& [name, tensor] : net.named_parameters()) names.push_back(name);
  CHECK(names ==
        std::vector<std::string>{"n0.weight", "n2.weight", "n4.n1.weight", "n4.n2.weight", "last.weight"});
}

TEST_CASE("linear() takes the output's width, or a residual's own") {
  const Network net("residual(linear(9), relu(), linear()); linear(); sigmoid()",
                    {.input = {-1, 4}, .output = {8, 2}});
  CHECK(net.plan().layers()[0].children[2].integer("out") == 4);
  CHECK(net.plan().layers()[1].integer("out") == 2);
}

TEST_CASE("each copy in a repeat takes its own input's width") {
  const Network net("repeat(3, linear(5))", {.input = {-1, 2}});
  CHECK(net.parameter_count() == 15 + 30 + 30);
  check_plan_matches_build(net, zeros({1, 2}));
}

TEST_CASE("a description runs as its layers do") {
  Network net("linear(3); residual(tanh(), linear()); gelu(); sigmoid(); flatten()", {.input = {-1, 2, 4}});
  const Tensor x = randn({5, 2, 4}), h = net[0](x);
  CHECK(near(net(x), flatten(sigmoid(gelu(h + net.child("n1.n1")(tanh(h)))), 1)));
  for (const Activation activation : all_activations()) {
    CHECK(same_bits(Network(to_string(activation) + "()", {.input = x.shape()})(x), activate(x, activation)));
  }
}

TEST_CASE("a plan's tensors and shapes are those of the built network") {
  const Network net(R"(embedding(11, 6); pos_embed(7); encoder_layer(3, 5); residual(attention(2), swiglu(4))
                       conv1d(5, 3); batch_norm(); gru(4); layer_norm(); pool_tokens(); linear())",
                    {.input = {-1, 7}, .output = {-1, 3}});
  check_plan_matches_build(net, randint(0, 11, {2, 7}));
  CHECK(net.plan().takes_ids());
}

TEST_CASE("a plan allocates no weights, and a network too large for memory is refused") {
  const int64_t held = pool::held_bytes();
  const NetworkPlan plan("feed_forward(2000000000)", {.input = {-1, 1000000}});
  CHECK(plan.summary().ends_with("Parameters: 4,000,002,001,000,000"));
  CHECK(plan.activation_bytes(10) >= 10 * 4 * 2e9);
  CHECK_FAILS(Network(plan), "E_CONSTRAINT", "memory");
  CHECK(pool::held_bytes() - held < 1'000'000);
  CHECK_FAILS(NetworkPlan("repeat(9, linear(2147483647))", {.input = {-1, 1}}), "E_CONSTRAINT", "memory");
  CHECK_FAILS(NetworkPlan("attention(1)", {.input = {-1, 1, 2147483647}}), "E_CONSTRAINT");
}

TEST_CASE("a registered layer joins descriptions") {
  const NetworkOptions options{.input = {-1, 3}};
  CHECK_FAILS(Network("scaled()", options), "E_SYNTAX", "register_layer(\"scaled\"");
  register_layer("scaled(start=1)",
                 [](LayerCall& call) { return Scaled(call.width(), call.number("start")); });
  register_layer<RmsNorm>("my_norm");
  CHECK_FAILS(register_layer<RmsNorm>("f(3)"), "signature");

  manual_seed(3);
  const Network net("scaled(start=2.5); my_norm()", options);
  check_plan_matches_build(net, randn({2, 3}));
  CHECK_FALSE(net.plan().streams());
  manual_seed(3);  // planning used no random numbers
  CHECK(same_bits(Scaled(3, 2.5).gain, net.state().at("n0.gain")));
}
