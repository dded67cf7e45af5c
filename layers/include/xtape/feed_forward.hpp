// The feed-forward block and its relatives.
#pragma once

#include <xtape/basic_layers.hpp>

namespace xtape {

struct FeedForwardOptions {
  Activation activation = Activation::gelu;
  double dropout = 0.0;
  bool bias = true;
};

/// down(dropout(activation(up(x)))) on [B, D] or [B, T, D]: one fused operation, unless a child was replaced.
class FeedForward : public Module {
 public:
  FeedForward(int64_t width, int64_t hidden, const FeedForwardOptions& options = {});
  static FeedForward from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;

  Linear up;
  Dropout dropout;
  Linear down;
  Activation activation;
};

/// The textbook form: fc2(dropout(relu(fc1(x)))), with any leading axes.
class PositionwiseFeedforward : public Module {
 public:
  PositionwiseFeedforward(int64_t width, int64_t hidden, double p = 0.1);
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;

  Linear fc1;
  Dropout dropout;
  Linear fc2;
};

/// down(silu(gate(x)) · up(x)), without biases.
class SwiGlu : public Module {
 public:
  SwiGlu(int64_t width, int64_t hidden);
  static SwiGlu from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override { return down(silu(gate(x)) * up(x)); }
  void members(Members& m) override;

  Linear gate, up, down;
};

}  // namespace xtape
