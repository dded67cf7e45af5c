#include <xtape/moving_average.hpp>

#include <unordered_set>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>
#include <xtape/tape.hpp>
#include <xtape/update.hpp>

namespace xtape {
namespace {

constexpr const char* average_name = "MovingAverage";

void require_unswapped(bool swapped) {
  if (!swapped) return;
  fail(ErrorCode::state, average_name, "the module holds the average now; call swap() again first");
}

}  // namespace

MovingAverage::MovingAverage(Module& module, double decay) : module_(&module), decay_(decay) {
  require(decay >= 0 && decay <= 1, average_name, "the decay must be from 0 to 1, got {}", decay);
  held_.averages = module.state();
}

void MovingAverage::Held::members(Members& m) {
  for (auto& [name, average] : averages) m.buffer("module." + name, average);
  m.buffer("n_averaged", count);
}

/// Calls `visit(average, own, is_parameter)` for each of the module's tensors, and once for a tied one.
template <class Visit>
void MovingAverage::each_pair(Visit visit) {
  const NoGrad unrecorded;
  const Members all = Members::of(*module_);
  for (const auto& [name, own, is_parameter] : all.tensors) {
    const auto average = held_.averages.find(name);
    if (average != held_.averages.end() && average->second.shape() == own->shape()) continue;
    fail(ErrorCode::state, average_name, "{} was added or reshaped after the average was made", name);
  }
  std::unordered_set<const void*> seen;
  for (const auto& [name, own, is_parameter] : all.tensors) {
    const Tensor& average = held_.averages.at(name);
    average.convert(own->dtype());  // the module may have been converted
    if (seen.insert(own->identity()).second) visit(average, *own, is_parameter);
  }
}

void MovingAverage::update() {
  require_unswapped(swapped_);
  const bool is_first = held_.count.item() == 0;
  each_pair([&](const Tensor& average, const Tensor& own, bool is_parameter) {
    if (is_first || !is_parameter) return average.assign(own);
    // In one pass, since SGD's step with these numbers is average + (1 - decay) · (own - average).
    sgd_update(average, own, {}, {.lr = decay_ - 1, .weight_decay = -1});
  });
  held_.count.assign(held_.count + 1);
}

State MovingAverage::weights() const {
  if (swapped_) return module_->state();
  State snapshot;
  for (const auto& [name, average] : held_.averages) snapshot[name] = average.clone();
  return snapshot;
}

void MovingAverage::swap() {
  each_pair([](const Tensor& average, const Tensor& own, bool) {
    const Tensor kept = own.clone();
    own.assign(average);
    average.assign(kept);
  });
  swapped_ = !swapped_;
}

State MovingAverage::state() const {
  require_unswapped(swapped_);
  return held_.state();
}

void MovingAverage::load_state(const State& given) {
  require_unswapped(swapped_);
  held_.load_state(given);
}

}  // namespace xtape
