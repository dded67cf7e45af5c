#include <xtape/layers.hpp>

#include "../pytorch/cases.hpp"

using namespace xtape;
using namespace xtape::testing;

TEST_CASE("layers agree with PyTorch forward, backward and in eval mode") {
  const auto cases = pytorch_cases("layers.safetensors");
  REQUIRE(cases.size() == 14);
  for (const auto& [name, c] : cases) {
    for (const DType dtype : {DType::float64, DType::float32}) {
      // RmsNorm's eps follows the dtype, which is well within the float32 tolerance.
      const double tolerance = dtype == DType::float64 ? 1e-10 : 2e-5;
      INFO(c.name << " in " << dtype);
      const Tensor x = parameter(c["x"].to(dtype)), seed = c["seed"].to(dtype);
      const Tensor real = greater(abs(seed), 0);  // the seed is 0 at padding
      Network net(c.description, {.input = x.shape(), .dtype = dtype});
      Module& layer = net[0];
      layer.load_state(c.folder("state"), {.rename = encoder_renames});
      {
        Tape tape;
        const Tensor y = net(x, {.lengths = c["lengths"]});
        CHECK(near(y * real, c["y"], tolerance));
        tape.backward(y, seed);
      }
      CHECK(near(x.grad(), c["x_grad"], tolerance));
      for (const auto& [buffer, expected] : c.folder("buffers")) {
        CHECK(near(layer.tensor(buffer), expected, tolerance));
      }
      Network gradients(c.description, {.input = x.shape(), .dtype = dtype});
      gradients[0].load_state(c.folder("grad"), {.rename = encoder_renames, .strict = false});
      for (const auto& [path, tensor] : net.named_parameters()) {
        CHECK(near(tensor.grad(), gradients.tensor(path), tolerance));
      }
      net.eval();
      CHECK(near(net(x, {.lengths = c["lengths"]}) * real, c["eval"], tolerance));
    }
  }
}

TEST_CASE("an nn.TransformerEncoderLayer loads with two renames, and comes back as it was") {
  const PyTorchCase c = pytorch_cases("layers.safetensors").at("encoder");
  const State theirs = c.folder("state");
  EncoderLayer layer(4, 2, 6);
  layer.to(DType::float64);
  CHECK_FAILS(layer.load_state(theirs), "missing: feed_forward.up.weight", "unexpected: linear1.bias");
  CHECK(layer.load_state(theirs, {.rename = encoder_renames}).empty());
  layer.eval();
  CHECK(near(layer(c["x"]), c["eval"], 1e-10));

  const State back = layer.state({.rename = encoder_renames});
  REQUIRE(back.size() == theirs.size());
  for (const auto& [name, tensor] : theirs) CHECK(same_bits(back.at(name), tensor));
}

TEST_CASE("initial values follow PyTorch's distributions") {
  manual_seed(0);
  const auto is_uniform = [](const Tensor& t, double bound) {
    return amax(abs(t)).item() <= bound * (1 + 1e-6) && std::abs(mean(t).item()) < 0.1 * bound &&
           std::sqrt(var(t).item()) == Approx(bound / std::sqrt(3)).epsilon(0.1);
  };
  const Linear linear(100, 900);
  CHECK(is_uniform(linear.weight, 0.1));
  CHECK(is_uniform(linear.bias, 0.1));
  CHECK(is_uniform(Conv1d(20, 30, 5).weight, 0.1));
  CHECK(is_uniform(Gru(7, 100).weight_ih_l0, 0.1));
  const MultiheadAttention attention(150, 3);
  CHECK(is_uniform(attention.in_proj_weight, 0.1));
  CHECK(l2_norm(attention.in_proj_bias) + l2_norm(attention.out_proj.bias) == 0);
  CHECK(var(Embedding(100, 100).weight).item() == Approx(1).epsilon(0.05));
  CHECK(var(PosEmbed(100, 100).weight).item() == Approx(0.02 * 0.02).epsilon(0.05));
  const BatchNorm norm(2);
  CHECK(
      near(concat({norm.weight, norm.bias, norm.running_mean, norm.running_var}), {1, 1, 0, 0, 0, 0, 1, 1}));
}
