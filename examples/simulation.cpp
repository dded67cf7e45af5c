// Finds how well a ring conducts and loses heat, by differentiating a simulation that is written in xtensor.
#include <cmath>
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

// How much warmer each cell's neighbours are. The operation is symmetric, and so it is its own gradient.
Tensor laplacian(const Tensor& heat) {
  Tensor out = compute<double>([](auto& u) { return xt::roll(u, 1) - 2 * u + xt::roll(u, -1); }, heat);
  record("laplacian", out, saved(), wrt(heat, laplacian));
  return out;
}

Tensor simulate(const xt::xarray<double>& flame, const Tensor& conduction, const Tensor& cooling) {
  Tensor heat = zeros({flame.size()}, DType::float64);
  for (int step = 0; step < 50; ++step) heat = heat + conduction * laplacian(heat) - cooling * heat + flame;
  return heat;
}

int main() {
  const xt::xarray<double> flame = 0.1 * xt::exp(-xt::square(xt::linspace<double>(-8, 8, 40)));
  const Tensor measured = simulate(flame, full({}, 0.3, DType::float64), full({}, 0.05, DType::float64));

  // Both rates stay below 0.4, since the steps would not be stable with much larger ones.
  const Tensor guess = parameter(zeros({2}, DType::float64));
  const auto rates = [&] { return 0.4 * sigmoid(guess); };
  LBFGS({guess}).minimize([&] { return mse_loss(simulate(flame, rates()[0], rates()[1]), measured); });

  std::cout << "conduction and cooling: " << rates() << '\n';
  return norm(rates() - xt::xarray<double>{0.3, 0.05}).item() < 1e-4 ? 0 : 1;
}
