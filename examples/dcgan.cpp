// A DCGAN: a generator learns to paint soft spots of light by fooling a critic that has seen real ones.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

constexpr int side = 8, noise_width = 8, batch = 32;

/// Images [count, side, side, 1] from 0 to 1, each with one spot somewhere.
Tensor spots(int count) {
  const auto distance_along = [&](const Shape& axis) {
    return reshape(arange(side), axis) - (1.5 + (side - 4) * rand({count, 1, 1, 1}));
  };
  return exp(-(pow(distance_along({side, 1, 1}), 2) + pow(distance_along({side, 1}), 2)) / 4);
}

Tensor leaky(const Tensor& x) { return leaky_relu(x, 0.2); }

int main() {
  manual_seed(0);
  // 1 × 1 pixels to 2 × 2, 4 × 4 and 8 × 8, and back again.
  Sequential generator(ConvTranspose2d(noise_width, 16, 2), BatchNorm(16), Relu(),
                       ConvTranspose2d(16, 16, 4, {.stride = 2, .padding = 1}), BatchNorm(16), Relu(),
                       ConvTranspose2d(16, 1, 4, {.stride = 2, .padding = 1}), Sigmoid());
  Sequential critic(Conv2d(1, 8, 4, {.stride = 2, .padding = 1}), Apply<leaky>(),
                    Conv2d(8, 16, 4, {.stride = 2, .padding = 1}), Apply<leaky>(), Conv2d(16, 1, 2),
                    Flatten());
  const auto paint = [&](int count) { return generator(randn({count, 1, 1, noise_width})); };
  const auto loss = [&](const Tensor& images, double is_real) {
    return binary_cross_entropy_with_logits(critic(images), full({batch, 1}, is_real));
  };

  Adam for_generator(generator.parameters(), {.lr = 3e-3, .beta1 = 0.5});
  Adam for_critic(critic.parameters(), {.lr = 3e-3, .beta1 = 0.5});
  for (int step = 0; step < 600; ++step) {
    {
      const Tensor painted = paint(batch);  // before the tape opens, so a constant to it
      Tape tape;
      tape.backward(loss(spots(batch), 1) + loss(painted, 0));
      for_critic.step();
    }
    Tape tape;
    tape.backward(loss(paint(batch), 1), {.only = generator.parameters()});
    for_generator.step();
  }

  // A generator that has learned gives each pixel the right mean, and has not settled on one picture.
  generator.eval();
  const Tensor real = spots(500), painted = paint(500);
  const double error = mean(abs(mean(painted, 0) - mean(real, 0))).item() / mean(real).item();
  const double variety = mean(stddev(painted, 0)).item() / mean(stddev(real, 0)).item();
  std::cout << "the mean picture is off by " << error << "; variety is " << variety << " of the real one\n";
  return error < 0.4 && variety > 0.6 ? 0 : 1;
}
