#pragma once

#include <cmath>
#include <vector>

#include <xtape/check.hpp>
#include <xtape/nn.hpp>
#include <xtape/ops.hpp>
#include <xtape/registry.hpp>

namespace xtape {

/// A gated recurrent unit, [B, T, in] to its states [B, T, hidden]. It starts from zeros, and gives zeros at
/// padding. The rows of each parameter are the reset gate, the update gate and the candidate, as in PyTorch.
class Gru : public Module {
 public:
  Gru(int64_t in, int64_t hidden) {
    const double bound = 1 / std::sqrt(checked_size("gru", "hidden", hidden));
    weight_ih_l0 = uniform_parameter({3 * hidden, checked_size("gru", "in", in)}, bound);
    weight_hh_l0 = uniform_parameter({3 * hidden, hidden}, bound);
    bias_ih_l0 = uniform_parameter({3 * hidden}, bound);
    bias_hh_l0 = uniform_parameter({3 * hidden}, bound);
  }

  static Gru from_call(LayerCall& call) {
    require_sequence("gru", call.input);
    call.set_width(call.integer("hidden"));
    call.scratch = 12 * call.output.back();
    return {call.width(), call.output.back()};
  }

  Tensor forward(const Tensor& x) const override {
    require_sequence("gru", x.shape());
    const int64_t length = x.shape()[1], hidden = weight_hh_l0.shape()[1];
    const Tensor inputs = linear(zero_padding(x), weight_ih_l0, bias_ih_l0);
    if (length == 0) return slice(inputs, 2, 0, hidden);

    Tensor* past = cache_slot("gru", true);
    Tensor h = past && past->defined() ? *past : zeros({x.shape()[0], 1, hidden}, x.dtype());
    std::vector<Tensor> states;
    for (const Tensor& input : chunk(inputs, length, 1)) states.push_back(h = step(input, h));
    if (past) *past = h;
    return zero_padding(concat(states, 1));
  }

  void members(Members& m) override {
    m("weight_ih_l0", weight_ih_l0);
    m("weight_hh_l0", weight_hh_l0);
    m("bias_ih_l0", bias_ih_l0);
    m("bias_hh_l0", bias_hh_l0);
  }

  Tensor weight_ih_l0, weight_hh_l0, bias_ih_l0, bias_hh_l0;

 private:
  Tensor step(const Tensor& input, const Tensor& h) const {
    const std::vector<Tensor> from_x = chunk(input, 3, -1);
    const std::vector<Tensor> from_h = chunk(linear(h, weight_hh_l0, bias_hh_l0), 3, -1);
    const Tensor reset = sigmoid(from_x[0] + from_h[0]);
    const Tensor update = sigmoid(from_x[1] + from_h[1]);
    const Tensor candidate = tanh(from_x[2] + reset * from_h[2]);
    return candidate + update * (h - candidate);
  }
};

}  // namespace xtape
