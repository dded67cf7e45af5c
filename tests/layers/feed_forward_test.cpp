#include <cmath>
#include <numbers>

#include <xtape/layers.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

std::vector<std::string> names_and_shapes(const Module& module) {
  std::vector<std::string> all;
  for (const auto& [name, tensor] : module.named_parameters())
    all.push_back(name + to_string(tensor.shape()));
  return all;
}

/// A block whose output is its hidden layer.
FeedForward transparent_block(const FeedForwardOptions& options) {
  FeedForward block(1, 1, options);
  block.to(DType::float64);
  for (const Tensor& p : block.parameters()) p.assign(full({}, p.rank() == 2 ? 1 : 0, DType::float64));
  return block;
}

}  // namespace

TEST_CASE("the blocks' children and parameters") {
  using Names = std::vector<std::string>;
  FeedForward block(3, 5);
  CHECK(names_and_shapes(block) ==
        Names{"up.weight[5, 3]", "up.bias[5]", "down.weight[3, 5]", "down.bias[3]"});
  CHECK(&block.child("dropout") == &block.dropout);
  CHECK(block.parameter_count() == 2 * 3 * 5 + 5 + 3);
  CHECK(FeedForward(3, 5, {.bias = false}).parameter_count() == 2 * 3 * 5);
  const PositionwiseFeedforward textbook(3, 5);
  CHECK(names_and_shapes(textbook) ==
        Names{"fc1.weight[5, 3]", "fc1.bias[5]", "fc2.weight[3, 5]", "fc2.bias[3]"});
  CHECK(textbook.dropout.rate() == 0.1);
}

TEST_CASE("FeedForward refuses bad arguments and inputs") {
  for (const int64_t hidden : {int64_t{0}, int64_t{-1}, int64_t{1} << 31}) {
    CHECK_FAILS(FeedForward(4, hidden), "E_CONSTRAINT", "hidden", "2147483647");
  }
  for (const double p : {-0.1, 1.0, std::nan("")}) {
    CHECK_FAILS(FeedForward(4, 8, {.dropout = p}), "E_CONSTRAINT", "dropout");
  }
  FeedForward block(4, 8);
  CHECK_FAILS(block(zeros({2, 3, 4, 4})), "E_CONSTRAINT", "[2, 3, 4, 4]", "flatten or reshape");
  CHECK_FAILS(block(zeros({4})), "E_CONSTRAINT", "[4]");
  CHECK_FAILS(block(zeros({2, 5})), "E_CONSTRAINT", "[2, 5]", "4");
  CHECK_FAILS(block(zeros({2, 4}, DType::float64)), "E_CONSTRAINT", "float64");
  block.to(DType::float64);
  CHECK(block(zeros({2, 4}, DType::float64)).dtype() == DType::float64);
  CHECK(block(zeros({0, 4}, DType::float64)).shape() == Shape{0, 4});
}

TEST_CASE("FeedForward applies each activation's formula") {
  const auto logistic = [](double h) { return 1 / (1 + std::exp(-h)); };
  for (const double h : {-2.5, -0.3, 0.0, 0.7, 3.0}) {
    const double inner = std::sqrt(2 / std::numbers::pi) * (h + 0.044715 * h * h * h);
    const std::map<std::string, double> expected = {{"gelu", h * (1 + std::erf(h / std::sqrt(2))) / 2},
                                                    {"gelu_tanh", h * (1 + std::tanh(inner)) / 2},
                                                    {"relu", std::max(h, 0.0)},
                                                    {"silu", h * logistic(h)},
                                                    {"quick_gelu", h * logistic(1.702 * h)},
                                                    {"gelu_sigmoid", h * logistic(1.702 * h)}};
    const Tensor x = full({1, 1}, h, DType::float64);
    for (const auto& [name, value] : expected) {
      CHECK(transparent_block({.activation = parse_activation(name)})(x).item() ==
            Approx(value).margin(1e-12));
    }
    CHECK(transparent_block({})(x).item() == Approx(expected.at("gelu")).margin(1e-12));
  }
}

TEST_CASE("FeedForward maps each position alone") {
  const FeedForward block(4, 9);
  const Tensor x = randn({2, 3, 4});
  CHECK(near(reshape(slice(slice(block(x), 0, 1, 2), 1, 2, 3), {1, 4}),
             block(slice(flatten(x, 0, 1), 0, 5, 6))));
}

TEST_CASE("the block's dropout acts in train mode only, and is the same going backward") {
  manual_seed(1);
  FeedForward block = transparent_block({.activation = Activation::relu, .dropout = 0.1});
  const Tensor x = parameter(ones({20000, 1}, DType::float64));
  Tape tape;
  const Tensor y = block(x);
  CHECK(mean(equal(y, 0)).item() == Approx(0.1).margin(0.01));
  CHECK(amax(y).item() == Approx(1 / 0.9).epsilon(1e-4));
  CHECK(near(tape.gradient(y, {x})[0], y, 1e-12));
  CHECK_FALSE(same_bits(block(x), y));
  block.eval();
  CHECK(same_bits(block(x), x));
}

TEST_CASE("feedforward as a function") {
  const auto matrix = [](const std::vector<double>& v, const Shape& s) {
    return floats(v, s, DType::float64);
  };
  const Tensor w_up = matrix({1, 0, 1, 0, 1, -1}, {2, 3}), w_down = matrix({1, 2, -1}, {3, 1});
  const auto run = [&](const Tensor& x) {
    return feedforward(x, w_up, w_down, matrix({0.5, 0.5, 0.5}, {3}), matrix({0.5}, {1}), Activation::relu);
  };
  CHECK(near(run(matrix({1, -1, 0, 2}, {2, 2})), matrix({-0.5, 6}, {2, 1}), 0));
  CHECK(near(run(matrix({0, 2}, {2})), matrix({6}, {1}), 0));
  CHECK(near(run(matrix({0, 2}, {1, 1, 1, 2})), matrix({6}, {1, 1, 1, 1}), 0));
}

TEST_CASE("PositionwiseFeedforward is relu between two layers, with any leading axes") {
  PositionwiseFeedforward block(4, 7);
  block.eval();
  for (const Shape& shape : {Shape{4}, Shape{3, 4}, Shape{2, 3, 2, 4}}) {
    const Tensor x = randn(shape);
    CHECK(near(block(x), block.fc2(relu(block.fc1(x)))));
  }
}

TEST_CASE("an encoder layer drops in four places, in train mode only") {
  EncoderLayer layer(4, 2, 8, {.dropout = 0.5});
  const Tensor x = randn({2, 6, 4});
  layer.eval();
  const Tensor plain = layer(x);
  CHECK(same_bits(layer(x), plain));
  for (const char* name : {"self_attn.dropout", "feed_forward.dropout", "dropout1", "dropout2"}) {
    layer.child(name).train();
    CHECK_FALSE(near(layer(x), plain));
    layer.eval();
  }
}
