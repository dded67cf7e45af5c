// A variational autoencoder: a model with calls of its own, and data with no target.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

struct Vae : Module {
  Sequential encoder{Linear(8, 32), Gelu(), Linear(32, 2 * 2)};
  Sequential decoder{Linear(2, 32), Gelu(), Linear(32, 8)};

  void members(Members& m) override {
    m("encoder", encoder);
    m("decoder", decoder);
  }

  /// Minus the evidence lower bound, up to a constant, for noise of deviation 0.1.
  Tensor loss(const Tensor& x) const {
    const auto halves = chunk(encoder(x), 2, -1);
    const Tensor &centre = halves[0], &log_variance = halves[1];
    const Tensor z = centre + exp(log_variance / 2) * randn(centre.shape());
    const Tensor surprise = sum(pow((decoder(z) - x) / 0.1, 2), -1) / 2;
    const Tensor divergence = sum(centre * centre + exp(log_variance) - log_variance - 1, -1) / 2;
    return mean(surprise + divergence);
  }
};

int main() {
  manual_seed(0);
  const Tensor mixing = randn({2, 8});  // eight numbers that follow from two
  const auto draw = [&](int rows) { return tanh(matmul(randn({rows, 2}), mixing)); };

  Vae vae;
  Adam optimizer(vae.parameters(), {.lr = 5e-3});
  fit(vae, Dataset::of({{"x", draw(2000)}}), optimizer,
      {.objective = [&](const Batch& b) { return vae.loss(b["x"]); },
       .epochs = 40,
       .valid = Dataset::of({{"x", draw(200)}})});

  const double real = var(draw(2000)).item(), invented = var(vae.decoder(randn({2000, 2}))).item();
  std::cout << "variance of real rows " << real << ", and of invented ones " << invented << '\n';
  return std::abs(invented / real - 1) < 0.25 ? 0 : 1;
}
