// A convolutional network that tells bars from crosses, wherever they lie in a noisy picture.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

constexpr int side = 12;

/// Images [count, side, side, 1] of a level bar (class 0), an upright one (1) or a cross (2).
std::pair<Tensor, Tensor> pictures(int count) {
  const Tensor labels = randint(0, 3, {count}), kind = reshape(labels, {count, 1, 1, 1}).to(DType::float32);
  const auto distance_along = [&](const Shape& axis) {
    return abs(reshape(arange(side), axis) - randint(2, side - 2, {count, 1, 1, 1}).to(DType::float32));
  };
  const Tensor down = distance_along({side, 1, 1}), across = distance_along({side, 1});
  const Tensor level = (down < 1) * (across < 3) * not_equal(kind, 1);
  const Tensor upright = (across < 1) * (down < 3) * not_equal(kind, 0);
  return {maximum(level, upright) + 0.2 * randn(level.shape()), labels};
}

int main() {
  manual_seed(0);
  Network net(R"(conv2d(8, 3, padding=1); batch_norm(); relu(); max_pool2d(2)
                 conv2d(16, 3, padding=1); batch_norm(); relu(); global_pool()
                 linear())",
              {.input = {-1, side, side, 1}, .output = {-1, 3}});
  Adam optimizer(net.parameters(), {.lr = 0.01});
  for (int step = 0; step < 150; ++step) {
    const auto [images, labels] = pictures(32);
    Tape tape;
    tape.backward(cross_entropy(net(images), labels));
    optimizer.step();
  }

  net.eval();
  const auto [images, labels] = pictures(500);
  const double accuracy = mean(equal(argmax(net(images), -1), labels).to(DType::float32)).item();
  std::cout << "accuracy on new pictures: " << accuracy << '\n';
  return accuracy > 0.9 ? 0 : 1;
}
