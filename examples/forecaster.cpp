// An LSTM learns to predict a wave's next value, and then forecasts by feeding on its own predictions.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

struct Forecaster : Module {
  Lstm lstm{1, 24};
  Linear head{24, 1};

  /// From [B, T, 1] to the value after each position.
  Tensor forward(const Tensor& x) const override { return head(lstm(x)); }

  /// The `horizon` values after the history. The state carries the past, so each costs one step.
  Tensor forecast(Tensor history, int horizon) const {
    std::vector<Tensor> ahead;
    RecurrentState state;
    for (int step = 0; step < horizon; ++step) {
      const auto [states, last] = lstm.run(history, state);
      state = last;
      history = ahead.emplace_back(head(unsqueeze(last.hidden[0], 1)));
    }
    return concat(ahead, 1);
  }

  void members(Members& m) override {
    m("lstm", lstm);
    m("head", head);
  }
};

/// Each wave has its own frequency and phase, which the network must tell from the values.
Tensor waves(int64_t count, int64_t length) {
  const Tensor frequency = 0.3 + 0.4 * rand({count, 1, 1}), phase = 6.3 * rand({count, 1, 1});
  return sin(frequency * unsqueeze(arange(length), 1) + phase);
}

int main() {
  manual_seed(0);
  Forecaster model;
  const int steps = 600;
  AdamW optimizer(model.parameters());
  const Schedule schedule = warmup_cosine(2e-2, 30, steps);
  for (int step = 0; step < steps; ++step) {
    const Tensor series = waves(16, 41);
    const Tensor noisy = slice(series, 1, 0, 40) + 0.02 * randn({16, 40, 1});
    Tape tape;
    tape.backward(mse_loss(model(noisy), slice(series, 1, 1, 41)));
    clip_grad_norm(model.parameters(), 1);
    optimizer.set_lr(schedule(step));
    optimizer.step();
  }

  const Tensor series = waves(100, 40), future = slice(series, 1, 30, 40);
  const double r2 =
      1 - mse_loss(model.forecast(slice(series, 1, 0, 30), 10), future).item() / var(future).item();
  std::cout << "R2 of forecasts ten steps ahead: " << r2 << '\n';
  return r2 > 0.9 ? 0 : 1;
}
