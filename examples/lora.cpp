// Low-rank adaptation: a trained network learns a new task through a few added weights.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

struct Lora : Module {
  Lora(Linear layer, int64_t rank)
      : base(std::move(layer)),
        a(normal_parameter({rank, base.weight.shape()[1]}, 0.1)),
        b(full_parameter({base.weight.shape()[0], rank}, 0)) {}

  Tensor forward(const Tensor& x) const override { return base(x) + linear(linear(x, a), b); }
  void members(Members& m) override {
    m("base", base);
    m("a", a);
    m("b", b);
  }

  Linear base;
  Tensor a, b;
};

int main() {
  manual_seed(0);
  const Tensor x = randn({2000, 4}), before = sum(sin(x), 1, true), after = before + 2 * slice(x, 1, 0, 1);
  Network net("linear(32); feed_forward(64); linear()", {.input = {-1, 4}, .output = {-1, 1}});
  Adam pretraining(net.parameters(), {.lr = 3e-3});
  fit(net, {x, before}, pretraining, {.epochs = 20});
  const Tensor pretrained = net.state().at("n1.up.weight");

  net.freeze();
  for (const char* name : {"n1.up", "n1.down"})
    net.replace(name, Lora(std::move(net.child<Linear>(name)), 2));
  Adam tuning(net.parameters(), {.lr = 1e-2});  // frozen parameters get no gradient, and stay
  const double loss = fit(net, {x, after}, tuning, {.epochs = 20}).best->train_loss;

  const double moved = l2_norm(net.tensor("n1.up.base.weight") - pretrained);
  std::cout << "loss on the new task " << loss << "; the pretrained weights moved by " << moved << '\n';
  return loss < 0.2 && moved == 0 ? 0 : 1;
}
