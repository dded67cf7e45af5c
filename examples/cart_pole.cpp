// A DQN agent learns to balance a pole: a replay buffer, and a target network that trails the trained one.
#include <array>
#include <cmath>
#include <iostream>
#include <vector>

#include <xtape/xtape.hpp>
using namespace xtape;

// The cart and pole of Barto, Sutton and Anderson (1983), in steps of 0.02 s.
struct CartPole {
  double x = 0, speed = 0, angle = 0.1 * (rand({}).item() - 0.5), spin = 0;

  void push(bool right) {
    const double force = ((right ? 10 : -10) + 0.05 * spin * spin * std::sin(angle)) / 1.1,
                 c = std::cos(angle);
    const double torque = (9.8 * std::sin(angle) - c * force) / (0.5 * (4.0 / 3 - 0.1 * c * c / 1.1));
    x += 0.02 * speed;
    speed += 0.02 * (force - 0.05 * torque * c / 1.1);
    angle += 0.02 * spin;
    spin += 0.02 * torque;
  }
  bool standing() const { return std::abs(x) < 2.4 && std::abs(angle) < 0.21; }
  Tensor observe() const { return Tensor({x, speed, 10 * angle, spin}, {1, 4}).to(DType::float32); }
};

Network q_network() { return {"linear(64); relu(); linear(64); relu(); linear(2)", {.input = {-1, 4}}}; }

bool best_push(const Network& q, const CartPole& pole) { return argmax(q(pole.observe())).item() == 1; }

int steps_balanced(const Network& q) {
  int steps = 0;
  for (CartPole pole; pole.standing() && steps < 500; ++steps) pole.push(best_push(q, pole));
  return steps;
}

// Each row of `memory` is a state, the next state, the action, and whether the pole still stood.
void learn(const std::vector<Tensor>& memory, const Network& q, const Network& target, Optimizer& optimizer) {
  const Tensor picks = randint(0, std::ssize(memory), {64});
  std::vector<Tensor> rows(64);
  for (int i = 0; i < 64; ++i) rows[i] = memory[picks.data<int64_t>()[i]];
  const Tensor batch = concat(rows);
  const Tensor goal = 1 + 0.98 * slice(batch, 1, 9, 10) * amax(target(slice(batch, 1, 4, 8)), 1, true);

  Tape tape;
  tape.backward(
      huber_loss(gather(q(slice(batch, 1, 0, 4)), 1, slice(batch, 1, 8, 9).to(DType::int64)), goal));
  optimizer.step();
}

int main() {
  manual_seed(0);
  Network q = q_network(), target = q_network();
  Adam optimizer(q.parameters());
  std::vector<Tensor> memory;
  CartPole pole;
  for (int step = 1; step <= 30000; ++step) {
    const Tensor before = pole.observe();
    const bool explore = rand({}).item() < std::max(0.1, 1 - step / 2000.0);
    const bool right = explore ? rand({}).item() < 0.5 : best_push(q, pole);
    pole.push(right);
    memory.push_back(
        concat({before, pole.observe(), Tensor({right, pole.standing()}, {1, 2}).to(DType::float32)}, 1));
    if (!pole.standing()) pole = CartPole();

    if (step % 100 == 1) target.load_state(q.state());
    learn(memory, q, target, optimizer);
    if (step % 250 == 0 && steps_balanced(q) == 500 && steps_balanced(q) == 500) {
      std::cout << "balanced for 500 steps, twice, after " << step << " steps of training\n";
      return 0;
    }
  }
  return 1;
}
