// The tape alone: gradients of any computation, and gradients of gradients.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

int main() {
  Tensor x = linspace(0, 1, 5).requires_grad(true);
  {
    Tape tape;  // records until the end of this scope
    tape.backward(sum(x * sin(x)));
  }
  std::cout << "d/dx x sin x: " << x.grad() << '\n';

  Tape tape({.higher_order = true});
  Tensor slope = tape.gradient(x * sin(x), {x})[0];
  Tensor curvature = tape.gradient(slope, {x})[0];
  std::cout << "and again:    " << curvature << '\n';

  Tensor error = abs(x.grad() - (sin(x) + x * cos(x))) + abs(curvature - (2 * cos(x) - x * sin(x)));
  return amax(error).item() < 1e-5 ? 0 : 1;
}
