#include <xtape/layers.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

TEST_CASE("an ensemble is the mean of members that have the same names and their own weights") {
  manual_seed(0);
  Network net("ensemble(3, linear(4, name=\"first\")  # as it would stand alone\n relu(); linear())",
              {.input = {-1, 2}, .output = {-1, 1}});
  const Tensor x = randn({5, 2});
  Tensor total = zeros({5, 1});
  for (const std::string member : {"n0.0.", "n0.1.", "n0.2."}) {
    const Tensor hidden =
        relu(linear(x, net.tensor(member + "first.weight"), net.tensor(member + "first.bias")));
    total = total + linear(hidden, net.tensor(member + "n2.weight"), net.tensor(member + "n2.bias"));
  }
  CHECK(near(net(x), total / 3));
  CHECK_FALSE(near(net.tensor("n0.0.first.weight"), net.tensor("n0.1.first.weight")));
  CHECK(net.plan().tensors().size() == net.state().size());
  CHECK(net.plan().parameter_count() == 3 * 17);
  CHECK(net.summary().find("ensemble of 3") != std::string::npos);
  CHECK_FAILS(NetworkPlan("ensemble(1000, ensemble(1000, relu()))", {{-1, 2}}), "100,000 layers");
  CHECK_FAILS(NetworkPlan("ensemble(0, relu())", {{-1, 2}}), "count");
}

TEST_CASE("a number's embedding rises by one weight across each bin") {
  NumberEmbedding embed(1, {.width = 1, .bins = 2});
  embed.adapt(floats({0, 9, 1, 9, 2, 9, 4, 9, 10, 9}, {5, 2}));  // the edges are 0, 2 and 10
  embed.weight.assign(floats({2, 4}, {1, 1, 2}));
  const Tensor y = embed(floats({-5, 7, 1, 7, 2, 7, 6, 7, 99, 7}, {5, 2}));
  CHECK(near(y, {-5, 7, -3, 1, 7, -2, 2, 7, -1, 6, 7, 1, 99, 7, 3}));
  CHECK_FAILS(NumberEmbedding(3)(ones({2, 2})), "at least 3");
}

TEST_CASE("a column of mostly zeros keeps bins for its other values") {
  NumberEmbedding embed(1, {.bins = 4});
  embed.adapt(unsqueeze(relu(arange(-90, 10)), 1));
  CHECK(sum(embed.slopes > 0).item() >= 2);
  embed.adapt(zeros({8, 1}));
  CHECK(all_finite(embed(ones({1, 1}))));
}

TEST_CASE("a linear path starts idle, and is added by its share") {
  LinearPath path(2, 2, Sequential(Relu()));
  const Tensor x = floats({-1, 3}, {1, 2});
  CHECK(near(path(x), {0, 3}));
  path.linear.weight.assign(ones({}));
  path.shares.assign(floats({2, 10}, {2}));
  path.shift.assign(floats({0.5, 0}, {2}));
  CHECK(near(path(x), {20.5, 26}));
}

TEST_CASE("a relative forecast moves with its series, and if rescaled grows with it") {
  manual_seed(0);
  const NetworkOptions shapes{.input = {-1, 4, 3}, .output = {-1, 2}, .dtype = DType::float64};
  const Tensor x = randn({6, 4, 3}, DType::float64);
  const auto channels = [](double series, double skipped, double other) {
    return floats({series, skipped, other}, {3}, DType::float64);
  };
  const Network plain("relative(1, skip=1, linear(8), gelu(), linear())", shapes);
  CHECK(near(plain(x + channels(100, 7, 0)), plain(x) + 100));
  CHECK_FALSE(near(plain(x + channels(0, 0, 1)), plain(x)));
  const Network rescaled("relative(1, skip=1, rescale=True, linear(8), gelu(), linear())", shapes);
  CHECK(near(rescaled(x * channels(50, 1, 1)), 50 * rescaled(x), 1e-2));
  const Network levelled("relative(1, level=True, linear(8), gelu(), linear())", shapes);
  CHECK_FALSE(near(levelled(x + channels(1, 0, 0)), levelled(x) + 1));
  CHECK_FAILS(NetworkPlan("relative(2, linear(3))", {{-1, 4, 3}}), "2 values for each step");
}
