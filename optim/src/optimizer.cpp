#include <xtape/optimizer.hpp>

#include <unordered_set>
#include <utility>

#include <xtape/check.hpp>
#include <xtape/detail/operations.hpp>
#include <xtape/ops.hpp>
#include <xtape/tape.hpp>

#include "common.hpp"

namespace xtape {

namespace {

/// A parameter that trains, but that only the optimizer still holds, can never get a gradient again.
void require_attached(const Tensor& parameter) {
  if (!parameter.is_only_handle() || !parameter.requires_grad() || parameter.grad().defined()) return;
  fail(ErrorCode::state, "optimizer",
       "a parameter {} was swapped for another tensor after the optimizer was made, so the new one would "
       "never be trained; change it with assign(), or make the optimizer afterwards",
       parameter.shape());
}

}  // namespace

Optimizer::Optimizer(const std::vector<Tensor>& parameters, double lr, double weight_decay,
                     std::vector<std::string> moments)
    : moment_names_(std::move(moments)) {
  add_group(parameters, {.lr = lr, .weight_decay = weight_decay});
}

void Optimizer::add_group(const std::vector<Tensor>& parameters, const GroupOptions& options) {
  const Group first = groups_.empty() ? Group{} : groups_.front();
  const double lr = detail::not_negative("optimizer", "lr", options.lr.value_or(first.lr));
  const double decay =
      detail::not_negative("optimizer", "weight_decay", options.weight_decay.value_or(first.weight_decay));
  const std::vector<Tensor> added = detail::distinct("optimizer", parameters);
  for (const Tensor& parameter : added) parameter.mark_as_parameter();
  std::unordered_set<const void*> held;
  for (const Slot& slot : slots_) held.insert(slot.parameter.identity());
  for (const Tensor& parameter : added) {
    require(!held.contains(parameter.identity()), "add_group", "a parameter {} is in another group already",
            parameter.shape());
  }
  for (const Tensor& parameter : added) slots_.push_back({parameter, groups_.size(), parameter.dtype()});
  groups_.push_back({lr, first.lr > 0 ? lr / first.lr : 1, decay});
}

std::vector<Tensor> Optimizer::parameters() const {
  std::vector<Tensor> all;
  all.reserve(slots_.size());
  for (const Slot& slot : slots_) {
    require_attached(slot.parameter);
    all.push_back(slot.parameter);
  }
  return all;
}

void Optimizer::step() {
  const NoGrad unrecorded;
  step_with(gradients(), 1);
}

// The norm has to be known before any weight moves, so it takes a pass of its own. The scaling does not.
double Optimizer::clipped_step(double max_norm) {
  detail::Clipping clipping("clipped_step", max_norm);
  const NoGrad unrecorded;
  pool::Vector<SparseGradient> all = gradients();
  for (const SparseGradient& gradient : all) clipping.add(gradient.values);
  if (std::isfinite(clipping.norm())) step_with(std::move(all), clipping.scale());
  return clipping.norm();
}

/// One for each slot.
pool::Vector<SparseGradient> Optimizer::gradients() const {
  pool::Vector<SparseGradient> all;
  all.reserve(slots_.size());
  for (const Slot& slot : slots_) {
    require_attached(slot.parameter);
    all.push_back(updates_rows(slot.parameter) ? sparse_grad(slot.parameter)
                                               : SparseGradient{slot.parameter.grad()});
  }
  return all;
}

void Optimizer::step_with(pool::Vector<SparseGradient> gradients, double scale) {
  const auto run = [&](size_t i) { update_slot(slots_[i], gradients[i], scale); };
  pool::Vector<detail::UpdateJob> jobs;
  jobs.reserve(slots_.size());
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (!gradients[i].values.defined()) continue;
    const Tensor& parameter = slots_[i].parameter;
    prepare_moments(slots_[i]);
    if (const double nanoseconds = gradients[i].rows.defined() ? 0 : side_by_side_nanoseconds(parameter)) {
      jobs.push_back({i, &parameter, nanoseconds});
    } else {
      run(i);
    }
  }
  detail::update_side_by_side(jobs, std::ref(run));
}  // The gradients are freed here, so that their memory stays with the thread that will ask for it again.

void Optimizer::update_slot(Slot& slot, const SparseGradient& gradient, double scale) {
  if (scale != 1 && !scales_gradients())
    return update_slot(slot, {gradient.values * scale, gradient.rows}, 1);
  const Group& group = groups_[slot.group];
  const Update whole{.parameter = slot.parameter,
                     .gradient = gradient.values,
                     .moments = slot.moments,
                     .step = slot.steps + 1,
                     .lr = group.lr,
                     .weight_decay = group.weight_decay,
                     .gradient_scale = scale};
  if (gradient.rows.defined()) {
    update_rows(whole, gradient.rows);
  } else {
    update(whole);
  }
  ++slot.steps;
  slot.parameter.set_grad({});
}

void Optimizer::update_rows(const Update& whole, const Tensor& rows) {
  Tensor parameter = index_select(whole.parameter, 0, rows);
  pool::Vector<Tensor> moments;
  for (const Tensor& moment : whole.moments) {
    require(moment.rank() > 0 && moment.shape()[0] == whole.parameter.shape()[0], "optimizer",
            "to update rows of a parameter {}, its moments need as many rows, but one is {}",
            whole.parameter.shape(), moment.shape());
    moments.push_back(index_select(moment, 0, rows));
  }
  update({parameter, whole.gradient, moments, whole.step, whole.lr, whole.weight_decay, true,
          whole.gradient_scale});
  assign_rows(whole.parameter, rows, parameter);
  for (size_t i = 0; i < moments.size(); ++i) assign_rows(whole.moments[i], rows, moments[i]);
}

void Optimizer::prepare_moments(Slot& slot) const {
  const DType dtype = slot.parameter.dtype();
  while (slot.moments.size() < moment_names_.size())
    slot.moments.push_back(initial_moment(slot.parameter, slot.moments.size()));
  for (Tensor& moment : slot.moments) {
    if (slot.dtype != dtype && moment.dtype() == slot.dtype)
      moment = moment.to(dtype);  // the module was converted
  }
  slot.dtype = dtype;
}

void Optimizer::zero_grad() {
  for (const Slot& slot : slots_) slot.parameter.set_grad({});
}

double Optimizer::lr(size_t group) const {
  require(group < groups_.size(), "optimizer", "there is no group {}; the last is {}", group,
          groups_.size() - 1);
  return groups_[group].lr;
}

void Optimizer::set_lr(double lr) {
  detail::not_negative("set_lr", "lr", lr);
  for (Group& group : groups_) group.lr = lr * group.ratio;
}

void Optimizer::set_lr(double lr, size_t group) {
  this->lr(group);  // checks the group
  groups_[group].lr = detail::not_negative("set_lr", "lr", lr);
  if (groups_.front().lr == 0) return;
  for (Group& each : groups_) each.ratio = each.lr / groups_.front().lr;
}

}  // namespace xtape
