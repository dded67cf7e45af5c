// An agent learns to balance a pole by policy gradient: pushes that were followed by a long stand become
// likelier.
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

constexpr int long_enough = 500;
constexpr double discount = 0.99;

// For each step: what the agent saw, what it did, and the discounted number of steps that the pole then
// stood.
struct Experience {
  std::vector<Tensor> states, actions;
  std::vector<float> returns;
};

int play(const Network& policy, Experience& experience) {
  int steps = 0;
  for (CartPole pole; pole.standing() && steps < long_enough; ++steps) {
    const Tensor state = pole.observe(), action = Categorical({.logits = policy(state)}).sample();
    pole.push(action.item() == 1);
    experience.states.push_back(state);
    experience.actions.push_back(action);
  }
  for (int left = steps; left > 0; --left) experience.returns.push_back(1 - std::pow(discount, left));
  return steps;
}

void learn(const Experience& experience, const Network& policy, Optimizer& optimizer) {
  const Tensor returns(experience.returns, {experience.returns.size()});
  const Tensor advantage = (returns - mean(returns)) / stddev(returns);
  Tape tape;
  const Categorical pushes({.logits = policy(concat(experience.states))});
  // A small reward for entropy keeps the agent trying both pushes.
  tape.backward(-mean(advantage * pushes.log_prob(concat(experience.actions)) + 0.01 * pushes.entropy()));
  optimizer.step();
}

int main() {
  manual_seed(0);
  const Network policy("linear(32); tanh(); linear(2)", {.input = {-1, 4}});
  Adam optimizer(policy.parameters(), {.lr = 0.02});
  for (int round = 1; round <= 300; ++round) {
    Experience experience;
    int shortest = long_enough;
    for (int episode = 0; episode < 8; ++episode) shortest = std::min(shortest, play(policy, experience));
    if (shortest == long_enough) {
      std::cout << "balanced for 500 steps, eight times running, in round " << round << '\n';
      return 0;
    }
    learn(experience, policy, optimizer);
  }
  return 1;
}
