// Fits a Gaussian process to noisy samples of a sine, by maximising the marginal likelihood of its three
// scales.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

int main() {
  manual_seed(0);
  constexpr DType f64 = DType::float64;
  constexpr double true_noise = 0.1;
  const Tensor x = 10 * rand({120, 1}, f64), y = sin(x) + true_noise * randn(x.shape(), f64);

  // Logarithms, so that the scales stay positive.
  const Tensor log_length = zeros({}, f64).requires_grad(true),
               log_signal = zeros({}, f64).requires_grad(true),
               log_noise = zeros({}, f64).requires_grad(true);
  const auto kernel = [&](const Tensor& a, const Tensor& b) {
    return exp(2 * log_signal - 0.5 * pow((a - transpose(b)) / exp(log_length), 2));
  };
  const auto factor = [&] { return cholesky(kernel(x, x) + exp(2 * log_noise) * eye(x.size(), f64)); };

  LBFGS({log_length, log_signal, log_noise}).minimize([&] {
    // Less a constant, the negative logarithm of the likelihood is (yᵀ K⁻¹ y + log det K) / 2,
    // where K = l · lᵀ.
    const Tensor l = factor();
    return 0.5 * sum(y * cholesky_solve(y, l)) + sum(log(diagonal(l)));
  });

  const Tensor grid = unsqueeze(linspace(0, 10, 200, f64), 1);
  const Tensor predicted = matmul(kernel(grid, x), cholesky_solve(y, factor()));
  const double noise = exp(log_noise).item(), error = sqrt(mse_loss(predicted, sin(grid))).item();
  std::cout << "length " << exp(log_length).item() << ", noise " << noise << ", error " << error << '\n';
  return std::abs(noise - true_noise) < 0.02 && error < true_noise / 2 ? 0 : 1;
}
