// The layers that are one operation each.
#pragma once

#include <optional>

#include <xtape/module.hpp>
#include <xtape/nn.hpp>
#include <xtape/ops.hpp>

namespace xtape {

struct LinearOptions {
  bool bias = true;
};

/// x · weightᵀ + bias over the last axis.
class Linear : public Module {
 public:
  Linear(int64_t in, int64_t out, const LinearOptions& options = {});
  static Linear from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override { return linear(x, weight, bias); }
  void members(Members& m) override;
  /// It would keep the Linear and lose the rest: use `replace`.
  template <Extends<Linear> Layer>
  Linear& operator=(Layer&&) = delete;

  Tensor weight;  // [out, in]
  Tensor bias;    // [out], or undefined
};

/// Acts in train mode only.
class Dropout : public Module {
 public:
  explicit Dropout(double p = 0.5);
  Tensor forward(const Tensor& x) const override { return rate() > 0 ? dropout(x, rate()) : x; }
  /// The share that is dropped in the present mode.
  double rate() const { return training() ? p_ : 0; }

 private:
  double p_;
};

/// An activation chosen at run time.
class Activate : public Module {
 public:
  explicit Activate(Activation activation) : activation_(activation) {}
  Tensor forward(const Tensor& x) const override { return activate(x, activation_); }

 private:
  Activation activation_;
};

/// A function of one tensor as a layer.
template <Tensor (*function)(const Tensor&)>
class Apply : public Module {
 public:
  Tensor forward(const Tensor& x) const override { return function(x); }
};

using Relu = Apply<relu>;
using Gelu = Apply<gelu>;
using GeluTanh = Apply<gelu_tanh>;
using Silu = Apply<silu>;
using QuickGelu = Apply<quick_gelu>;
using Tanh = Apply<tanh>;
using Sigmoid = Apply<sigmoid>;

/// Over the last axis.
class LayerNorm : public Module {
 public:
  explicit LayerNorm(int64_t width, double eps = 1e-5);
  Tensor forward(const Tensor& x) const override { return layer_norm(x, weight, bias, eps_); }
  void members(Members& m) override;

  Tensor weight, bias;

 private:
  double eps_;
};

/// Over the last axis. Without an `eps` it takes the dtype's machine epsilon.
class RmsNorm : public Module {
 public:
  explicit RmsNorm(int64_t width, std::optional<double> eps = {});
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override { m("weight", weight); }

  Tensor weight;

 private:
  std::optional<double> eps_;
};

struct FlattenOptions {
  /// Takes the last axis first: an image in the order [C, H, W], which a PyTorch network's next layer
  /// expects.
  bool channels_first = false;
};

/// [B, ...] to [B, the rest]. Padding becomes zeros.
class Flatten : public Module {
 public:
  Flatten() = default;
  explicit Flatten(const FlattenOptions& options) : options_(options) {}
  static Flatten from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;

 private:
  FlattenOptions options_;
};

}  // namespace xtape
