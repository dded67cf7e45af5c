// Solves u'' = -π² sin πx with u(0) = u(1) = 0, by a network whose loss is the equation itself.
#include <iostream>
#include <numbers>

#include <xtape/xtape.hpp>
using namespace xtape;
using std::numbers::pi;

int main() {
  manual_seed(0);
  Network net("linear(16); tanh(); linear(16); tanh(); linear(1)",
              {.input = {-1, 1}, .dtype = DType::float64});
  const auto u = [&](const Tensor& x) { return x * (1 - x) * net(x); };  // zero at both ends by its form
  const auto grid = [](int points) { return unsqueeze(linspace(0, 1, points, DType::float64), 1); };

  Tensor x = grid(32).requires_grad(true);
  LBFGSResult result = LBFGS(net.parameters(), {.max_iterations = 500}).minimize([&](Tape& tape) {
    Tensor slope = tape.gradient(u(x), {x})[0];
    Tensor curvature = tape.gradient(slope, {x})[0];
    return mse_loss(curvature, -pi * pi * sin(pi * x));
  });

  double error = amax(abs(u(grid(1000)) - sin(pi * grid(1000)))).item();
  std::cout << "largest error after " << result.iterations << " iterations: " << error << '\n';
  return error < 1e-4 ? 0 : 1;
}
