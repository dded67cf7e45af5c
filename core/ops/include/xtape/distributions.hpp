#pragma once

#include <xtape/ops.hpp>

// Each object is a batch of independent distributions. A `shape` of samples goes in front of the batch's.
// Make one while the tape is open, as any other result that gradients should flow through.
namespace xtape {

class Normal {
 public:
  /// The two broadcast together. If both are numbers, the dtype is float32.
  Normal(const Operand& mean, const Operand& stddev);

  /// A constant.
  Tensor sample(const Shape& shape = {}) const;
  /// mean + stddev · noise, through which gradients reach the two.
  Tensor rsample(const Shape& shape = {}) const;
  Tensor log_prob(const Operand& value) const;
  Tensor entropy() const;

  Tensor mean() const;
  Tensor stddev() const;

 private:
  Tensor mean_, stddev_;
  Shape batch_;
};

/// One of the two, with the classes on its last axis.
struct CategoricalParameters {
  /// In proportion: they need not add up to 1.
  Tensor probs = {};
  /// -inf rules a class out.
  Tensor logits = {};
};

/// `Categorical({.logits = net(x)})`, or `Categorical(probs)`.
class Categorical {
 public:
  explicit Categorical(const CategoricalParameters& parameters);
  template <std::convertible_to<Tensor> Probs>
  explicit Categorical(const Probs& probs) : Categorical(CategoricalParameters{.probs = probs}) {}

  /// int64 classes.
  Tensor sample(const Shape& shape = {}) const;
  /// The int64 classes broadcast with the batch.
  Tensor log_prob(const Operand& classes) const;
  Tensor entropy() const;

  Tensor probs() const;
  /// The logarithms of `probs()`.
  Tensor logits() const { return log_probs_; }

 private:
  Tensor log_probs_;
};

/// How far `q` is from `p`, in nats.
Tensor kl_divergence(const Normal& p, const Normal& q);
Tensor kl_divergence(const Categorical& p, const Categorical& q);

}  // namespace xtape
