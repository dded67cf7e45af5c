// One loaded model answers requests from several threads at once.
#include <cmath>
#include <future>
#include <iostream>
#include <vector>

#include <xtape/xtape.hpp>
using namespace xtape;

// Stands in for `xtape train`, which writes the same kind of file.
void train_and_save(const char* path) {
  Network net("linear(16); feed_forward(32); linear(1)", {.input = {-1, 2}});
  Tensor x = rand({256, 2}), area = slice(x, 1, 0, 1) * slice(x, 1, 1, 2);
  LBFGS(net.parameters(), {.max_iterations = 100}).minimize([&] { return mse_loss(net(x), area); });
  Model(std::move(net)).save(path);
}

int main() {
  manual_seed(0);
  train_and_save("area.safetensors");

  const Model model = Model::load("area.safetensors");
  const auto serve = [&model](float width) {
    double worst = 0;
    for (int request = 0; request < 1000; ++request) {
      const float height = request / 1000.0f;
      worst =
          std::max(worst, std::abs(model.predict(Tensor({width, height}, {1, 2})).item() - width * height));
    }
    return worst;
  };

  std::vector<std::future<double>> workers;
  for (float width : {0.2f, 0.4f, 0.6f, 0.8f})
    workers.push_back(std::async(std::launch::async, serve, width));
  double worst = 0;
  for (auto& worker : workers) worst = std::max(worst, worker.get());
  std::cout << "4,000 requests; the largest error is " << worst << '\n';
  return worst < 0.05 ? 0 : 1;
}
