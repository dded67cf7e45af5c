#include "evaluator.hpp"

#include <chrono>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>

namespace xtape {

Scored Evaluator::scored(const Batch& batch) const {
  require(batch.x.defined() && batch.y.defined(), "fit",
          "a .loss compares module(x) with y, but the data has no {}; give it both, or give an .objective",
          batch.x.defined() ? "targets y" : "inputs x");
  return {module_(batch.x, {.lengths = batch.lengths}), batch};
}

BatchLoss Evaluator::loss_of(Tape& tape, const Slice& slice) const {
  if (slice.rows == 0) return {};
  if (options_.objective) {
    const Scope running = module_.scope();
    return {tape, slice.rows, [&] { return options_.objective(slice.batch); }};
  }
  const Scored both = scored(slice.batch);
  return {tape, both.target.size(), [&] { return options_.loss(both.output, both.target); }};
}

PooledLoss Evaluator::differentiate(const Slice& slice) const {
  Tape tape({.higher_order = options_.higher_order});
  const BatchLoss own = loss_of(tape, slice);
  PooledLoss whole = peers_.combine(own.pooled());
  if (own.loss().defined()) tape.backward(peers_.count() > 1 ? own.share_of(whole) : own.loss());
  return whole;
}

PooledLoss Evaluator::valid_loss_of(const Slice& slice) const {
  if (!options_.objective && !options_.higher_order)
    return PooledLoss::of(options_.loss, scored(slice.batch));
  Tape tape({.higher_order = options_.higher_order});
  return loss_of(tape, slice).pooled();
}

std::optional<double> Evaluator::validate(bool stopping) const {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds between_questions(200);  // a stop still feels immediate
  const EvalMode eval(module_);
  const NoGrad unrecorded;
  const int64_t rows = options_.valid.rows(), batch = std::min(options_.batch, rows);
  PooledLoss loss;
  bool given_up = false;
  auto asked = Clock::now();
  for (int64_t first = peers_.rank() * batch; first < rows && !given_up; first += peers_.count() * batch) {
    const int64_t end = std::min(first + batch, rows);
    const Slice slice{options_.valid.gather(first, end), end - first};
    loss.add(valid_loss_of(slice));
    if (!std::isfinite(loss.value())) {
      find_overflow(slice);
      throw Error(ErrorCode::numeric, "the validation loss is not finite");
    }
    if (Clock::now() - asked < between_questions) continue;
    given_up = stopping || (options_.should_stop && options_.should_stop());
    asked = Clock::now();
  }
  if (peers_.any(given_up)) return {};
  return peers_.combine(loss).value();
}

void Evaluator::find_overflow(const Slice& slice) const {
  const auto require_finite = [](const std::string& name, const Tensor& tensor) {
    if (tensor.dtype() != DType::int64 && !all_finite(tensor))
      throw Error(ErrorCode::numeric, "there is a NaN or an infinity in " + name);
  };
  for (const auto& [name, tensor] : slice.batch.all())
    require_finite("the batch's " + (name == "x"   ? "inputs"
                                     : name == "y" ? "targets"
                                                   : '"' + name + '"'),
                   tensor);
  for (const auto& [name, parameter] : module_.named_parameters())
    require_finite("the parameter " + name, parameter);
  Tape tape({.higher_order = options_.higher_order, .check_finite = true});
  if (const Tensor loss = loss_of(tape, slice).loss(); tape.tracks(loss)) tape.backward(loss);
}

}  // namespace xtape
