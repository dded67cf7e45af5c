#include <xtape/optimizer.hpp>

#include <unordered_set>

#include <xtape/check.hpp>
#include <xtape/tape.hpp>

#include "arguments.hpp"

namespace xtape {
namespace {

/// Lends Module's checked, all-or-nothing loading to any named tensors.
struct NamedTensors : Module {
  explicit NamedTensors(State tensors) : tensors(std::move(tensors)) {}
  Tensor forward(const Tensor& x) const override { return x; }
  void members(Members& m) override {
    for (auto& [name, tensor] : tensors) m.buffer(name, tensor);
  }
  State tensors;
};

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
  std::unordered_set<const void*> held;
  for (const Slot& slot : slots_) held.insert(slot.parameter.identity());
  for (const Tensor& parameter : added) {
    require(!held.contains(parameter.identity()), "add_group", "a parameter {} is in another group already",
            parameter.shape());
  }
  for (const Tensor& parameter : added) slots_.push_back({parameter, groups_.size()});
  groups_.push_back({lr, first.lr > 0 ? lr / first.lr : 1, decay});
}

std::vector<Tensor> Optimizer::parameters() const {
  std::vector<Tensor> all;
  all.reserve(slots_.size());
  for (const Slot& slot : slots_) all.push_back(slot.parameter);
  return all;
}

void Optimizer::step() {
  const NoGrad unrecorded;
  for (Slot& slot : slots_) {
    const Tensor gradient = slot.parameter.grad();
    if (!gradient.defined()) continue;
    prepare_moments(slot);
    const Group& group = groups_[slot.group];
    update({slot.parameter, gradient, slot.moments, slot.steps + 1, group.lr, group.weight_decay});
    ++slot.steps;
    slot.parameter.set_grad({});
  }
}

void Optimizer::prepare_moments(Slot& slot) const {
  const DType dtype = slot.parameter.dtype();
  while (slot.moments.size() < moment_names_.size())
    slot.moments.push_back(zeros(slot.parameter.shape(), dtype));
  for (Tensor& moment : slot.moments) {
    if (moment.dtype() != dtype) moment = moment.to(dtype);  // the module was converted
  }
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

State Optimizer::state() const {
  const NoGrad unrecorded;
  State snapshot;
  for (size_t i = 0; i < groups_.size(); ++i) {
    snapshot[fmt::format("group.{}.lr", i)] = full({}, groups_[i].lr, DType::float64);
    snapshot[fmt::format("group.{}.ratio", i)] = full({}, groups_[i].ratio, DType::float64);
  }
  for (size_t i = 0; i < slots_.size(); ++i) {
    Slot slot = slots_[i];
    prepare_moments(slot);
    snapshot[fmt::format("{}.step", i)] = full({}, slot.steps, DType::int64);
    for (size_t m = 0; m < slot.moments.size(); ++m) snapshot[moment_name(i, m)] = slot.moments[m].clone();
  }
  return snapshot;
}

void Optimizer::load_state(const State& given) {
  NamedTensors loaded(state());
  loaded.load_state(given);
  const auto number = [&](const std::string& name) {
    const double value = loaded.tensors.at(name).item();
    require(value >= 0 && value < 0x1p53, "load_state", "{} is {}", name, value);
    return value;
  };
  std::vector<Group> groups = groups_;
  std::vector<Slot> slots = slots_;
  for (size_t i = 0; i < groups.size(); ++i) {
    groups[i].lr = number(fmt::format("group.{}.lr", i));
    groups[i].ratio = number(fmt::format("group.{}.ratio", i));
  }
  for (size_t i = 0; i < slots.size(); ++i) {
    slots[i].steps = static_cast<int64_t>(number(fmt::format("{}.step", i)));
    slots[i].moments.clear();
    for (size_t m = 0; m < moment_names_.size(); ++m)
      slots[i].moments.push_back(loaded.tensors.at(moment_name(i, m)));
  }
  groups_ = std::move(groups);
  slots_ = std::move(slots);
}

std::string Optimizer::moment_name(size_t slot, size_t moment) const {
  return fmt::format("{}.{}", slot, moment_names_[moment]);
}

}  // namespace xtape
