// Swapping children, and containers of a user's own.
#include <xtape/layers.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

struct Doubled : Module {
  explicit Doubled(Linear layer) : inner(std::move(layer)) {}
  Tensor forward(const Tensor& x) const override { return 2 * inner(x); }
  void members(Members& m) override { m("inner", inner); }
  Linear inner;
};

struct Holder : Module {
  Linear fixed{2, 2};
  std::vector<std::unique_ptr<Module>> any;
  std::shared_ptr<Linear> typed = std::make_shared<Linear>(2, 2);
  std::unique_ptr<Module> absent;
  void members(Members& m) override {
    m("fixed", fixed);
    m("any", any);
    m("typed", typed);
    m("absent", absent);
  }
};

struct WiderLinear : Linear {
  using Linear::Linear;
};

/// Its layers side by side, with their outputs joined.
struct SideBySide : Module {
  Tensor forward(const Tensor& x) const override {
    std::vector<Tensor> outputs;
    outputs.reserve(branches.size());
    for (const auto& branch : branches) outputs.push_back((*branch)(x));
    return concat(outputs, -1);
  }
  void members(Members& m) override { m("branches", branches); }
  std::vector<std::unique_ptr<Module>> branches;
};

static_assert(!std::is_assignable_v<Module&, Linear> && !std::is_assignable_v<Linear&, WiderLinear> &&
              !std::is_assignable_v<Sequential&, Residual> && std::is_assignable_v<Linear&, Linear>);

}  // namespace

TEST_CASE("a layer inside a fused block can be replaced by any module") {
  Network net("linear(4); feed_forward(6); encoder_layer(2, 5)", {.input = {-1, 3, 2}});
  net.eval();
  const Tensor x = randn({2, 3, 4});
  auto& block = net.child<FeedForward>("n1");
  const Tensor expected = block.down(gelu(2 * block.up(x)));
  const int64_t count = net.parameter_count();

  const Doubled& doubled = net.replace("n1.up", Doubled(std::move(block.up)));
  CHECK(near(block(x), expected));
  CHECK(!doubled.training());
  CHECK(net.parameter_count() == count);
  CHECK(net.state().contains("n1.up.inner.weight"));
  CHECK(!block.up.weight.defined());

  net.replace("n1.up", Linear(4, 6));
  CHECK(near(block(x), block.down(gelu(linear(x, block.up.weight, block.up.bias)))));
  net.replace("n2.norm2", Sigmoid());
  CHECK(amin(net(ones({1, 3, 2}))).item() > 0);
  net.replace("n0", Doubled(Linear(9, 4)));
  CHECK_FAILS(net(ones({1, 3, 2})), "n0.inner (linear)");
  CHECK_FAILS(net.replace("n1.upp", Relu()), "did you mean \"n1.up\"");
}

TEST_CASE("a user's module takes the replacements that its members can hold") {
  Holder holder;
  holder.any.push_back(std::make_unique<Relu>());
  holder.replace("any.0", Linear(2, 5));
  holder.replace("fixed", Linear(2, 3));
  holder.replace("typed", WiderLinear(2, 4));
  CHECK(holder.parameter_count() == 3 * (5 + 3 + 4));
  CHECK_FAILS(holder.replace("fixed", WiderLinear(2, 2)), "E_CONSTRAINT", "cannot hold");
  CHECK_FAILS(holder.replace("typed", Relu()), "E_CONSTRAINT", "cannot hold");
}

TEST_CASE("a module is neither sliced nor used after a move") {
  Residual residual(Relu{});
  Sequential& base = residual;
  CHECK_FAILS(base = Sequential(), "E_STATE", "replace");

  auto net = std::make_unique<Network>("linear(2)", NetworkOptions{.input = {-1, 2}});
  Network taker = std::move(*net);
  CHECK_FAILS((*net)(ones({1, 2})), "E_STATE", "moved");
  CHECK_FAILS(net->parameters(), "E_STATE", "moved");
  *net = std::move(taker);
  CHECK(net->parameter_count() == 6);
}

TEST_CASE("a user's container is registered as a layer is") {
  register_layer("side_by_side(...)", [](LayerCall& call) {
    SideBySide container;
    int64_t width = 0;
    for (size_t i = 0; i < call.layer_count; ++i) {
      InnerLayer inner = call.layer(i, call.input);
      width += inner.output.back();
      container.branches.push_back(std::move(inner.module));
    }
    call.set_width(width);
    return container;
  });
  Network net("side_by_side(repeat(2, linear(2)), sequential(linear(5), relu())); linear()",
              {{-1, 3}, {-1, 1}});
  CHECK(net.plan().layers()[0].output == Shape{-1, 9});
  CHECK(net.plan().parameter_count() == 2 * 8 + 20 + 10);
  CHECK(net(ones({4, 3})).shape() == Shape{4, 1});
  std::map<std::string, Shape> planned, built;
  for (const TensorPlan& tensor : net.plan().tensors()) planned[tensor.name] = tensor.shape;
  for (const auto& [name, tensor] : net.state()) built[name] = tensor.shape();
  CHECK(planned == built);
  CHECK(built.contains("n0.branches.2.n0.weight"));
  CHECK_FAILS(Network("side_by_side(\nlinear(0))", {{-1, 3}}), "E_CONSTRAINT: line 2, column 1: linear");
  CHECK(NetworkPlan("sequential(embedding(7, 2))", {{-1, 3}}).vocabulary() == 7);
}

TEST_CASE("a user's layer takes any built-in name") {
  register_layer("linear()", [](LayerCall&) { return Sigmoid(); });
  const Tensor own = Network("linear()", {{-1, 1}})(zeros({1, 1}));
  register_layer("linear(out=None, bias=True)", Linear::from_call);
  CHECK(own.item() == 0.5);
}
