#include <cmath>

#include <xtape/arrays.hpp>
#include <xtape/distributions.hpp>
#include <xtape/random.hpp>

#include "ops/averaging.hpp"
#include "ops/axes.hpp"
#include "ops/pair.hpp"

namespace xtape {
namespace {

/// Σ probs · terms over the last axis. A class that is ruled out adds nothing, even if its term is infinite.
Tensor expectation(const Tensor& probs, const Tensor& terms) {
  return sum(probs * where(probs, terms, 0), -1);
}

bool can_check(const Tensor& x) { return x.size() > 0 && !trace::follows(x); }

Tensor log_probs_of(const Tensor& probs) {
  const Tensor total = sum(probs, -1, true);
  require(!can_check(probs) ||
              (amin(detach(probs)).item() >= 0 && all((total > 0) * (total < HUGE_VAL)).item() == 1),
          "Categorical",
          "probs must be finite, not negative and not all 0; for logits write Categorical({{.logits = x}})");
  // The slope of the logarithm at 0 must not reach the classes that are possible.
  return where(probs, log(where(probs, probs / total, 1)), -HUGE_VAL);
}

}  // namespace

Normal::Normal(const Operand& mean, const Operand& stddev) {
  const Tensor float32 = empty({});
  const Pair p("Normal", mean, stddev, &float32);
  require_float(p.name, p.a);
  batch_ = broadcast_shape(p.name, p.a.shape(), p.b.shape());
  const double least = can_check(p.b) ? amin(detach(p.b)).item() : 1;
  require(least > 0, p.name, "each standard deviation must be positive, got {}", least);
  mean_ = p.a;
  stddev_ = p.b;
}

Tensor Normal::sample(const Shape& shape) const {
  const NoGrad paused;
  return rsample(shape);
}

Tensor Normal::rsample(const Shape& shape) const {
  return mean_ + stddev_ * randn(joined(shape, batch_), mean_.dtype());
}

Tensor Normal::log_prob(const Operand& value) const {
  const Pair p("Normal::log_prob", value, mean_);
  broadcast_shape(p.name, p.a.shape(), batch_);
  const Tensor standard = (p.a - mean_) / stddev_;
  return -0.5 * standard * standard - (log(stddev_) + log_root_two_pi);
}

Tensor Normal::entropy() const { return broadcast_to(log(stddev_) + (0.5 + log_root_two_pi), batch_); }
Tensor Normal::mean() const { return broadcast_to(mean_, batch_); }
Tensor Normal::stddev() const { return broadcast_to(stddev_, batch_); }

Categorical::Categorical(const CategoricalParameters& parameters) {
  const auto& [probs, logits] = parameters;
  require(probs.defined() != logits.defined(), "Categorical", "expected either probs or logits");
  const Tensor& given = probs.defined() ? probs : logits;
  require_float("Categorical", given);
  require(given.rank() > 0 && given.shape().back() > 0, "Categorical", "expected [..., classes], got {}",
          given.shape());
  log_probs_ = probs.defined() ? log_probs_of(probs) : log_softmax(logits);
  require(!can_check(given) || !std::isnan(amax(detach(log_probs_)).item()), "Categorical",
          "the logits {} hold a NaN or +inf, or rule out every class", given.shape());
}

Tensor Categorical::probs() const { return exp(log_probs_); }

Tensor Categorical::sample(const Shape& shape) const {
  const NoGrad paused;
  const Tensor rows = reshape(probs(), {rows_of(log_probs_), log_probs_.shape().back()}),
               running = cumsum(rows, 1);
  // Each draw is above 0 and at most the total, so it cannot land on a class that is ruled out.
  const Tensor draws =
      (1 - rand({rows.shape()[0], shape.elements()}, rows.dtype())) * slice(running, 1, -1, rows.shape()[1]);
  return reshape(transpose(searchsorted(running, draws)), joined(shape, all_but_last(log_probs_.shape())));
}

Tensor Categorical::log_prob(const Operand& classes) const {
  constexpr const char* name = "Categorical::log_prob";
  const Tensor index = classes.tensor() ? *classes.tensor() : scalar(name, classes.number(), DType::int64);
  const Shape batch = all_but_last(log_probs_.shape());
  const int64_t count = log_probs_.shape().back();
  require_indices(name, index, count, "class");
  broadcast_shape(name, index.shape(), batch);
  return index_select(flatten(log_probs_), 0,
                      reshape(arange(batch.elements(), DType::int64), batch) * count + index);
}

Tensor Categorical::entropy() const { return -expectation(probs(), log_probs_); }

Tensor kl_divergence(const Normal& p, const Normal& q) {
  const Tensor ratio = p.stddev() / q.stddev(), distance = (p.mean() - q.mean()) / q.stddev();
  return 0.5 * (ratio * ratio + distance * distance - 1) - log(ratio);
}

Tensor kl_divergence(const Categorical& p, const Categorical& q) {
  require(p.logits().shape().back() == q.logits().shape().back(), "kl_divergence",
          "{} and {} have different numbers of classes", p.logits().shape(), q.logits().shape());
  return expectation(p.probs(), p.logits() - q.logits());
}

}  // namespace xtape
