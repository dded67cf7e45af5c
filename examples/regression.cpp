// Fits a function of three inputs with `fit`, which batches, validates and keeps the best weights.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

Tensor truth(const Tensor& x) { return sum(sin(2 * x), 1, true); }

int main() {
  manual_seed(0);
  Tensor x = randn({4000, 3}), x_valid = randn({500, 3});

  Network net("linear(32); residual(feed_forward(64)); linear()", {.input = {-1, 3}, .output = {-1, 1}});
  std::cout << net.summary() << '\n';

  Adam optimizer(net.parameters(), {.lr = 3e-3});
  fit(net, {x, truth(x)}, optimizer, {.loss = mse_loss, .epochs = 40, .valid = {x_valid, truth(x_valid)}});

  net.eval();
  Tensor x_new = randn({1000, 3});
  double r2 = 1 - mse_loss(net(x_new), truth(x_new)).item() / var(truth(x_new)).item();
  std::cout << "R2 on new rows: " << r2 << '\n';
  return r2 > 0.95 ? 0 : 1;
}
