// A feed-forward block maps each position of [batch, time, width] alone. Here it learns to copy another.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

int main() {
  manual_seed(0);
  FeedForward teacher(24, 32), student(24, 64, {.activation = Activation::gelu_tanh});

  const int steps = 1500;
  AdamW optimizer(student.parameters());
  Schedule schedule = warmup_cosine(1e-2, 100, steps);
  for (int step = 0; step < steps; ++step) {
    Tensor x = randn({32, 8, 24}), y = teacher(x);
    Tape tape;
    tape.backward(mse_loss(student(x), y));
    optimizer.set_lr(schedule(step));
    optimizer.step();
  }

  Tensor x = randn({100, 50, 24}), y = teacher(x);  // any length will do
  double r2 = 1 - mse_loss(student(x), y).item() / mean(var(y, {0, 1})).item();
  std::cout << "R2 on longer sequences: " << r2 << '\n';
  return r2 > 0.99 ? 0 : 1;
}
