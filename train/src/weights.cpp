#include <unordered_set>

#include <xtape/check.hpp>

#include "checkpoint.hpp"

namespace xtape {
namespace {

constexpr std::string_view loose_prefix = "the optimizer's parameter ";

}  // namespace

Weights::Weights(Module& module, const Optimizer& optimizer) : module_(module) {
  std::unordered_set<const void*> held;
  for (const auto& entry : Members::of(module).tensors) held.insert(entry.tensor->identity());
  const std::vector<Tensor> parameters = optimizer.parameters();
  for (size_t i = 0; i < parameters.size(); ++i)
    if (!held.contains(parameters[i].identity()))
      loose_[fmt::format("{}{}", loose_prefix, i)] = parameters[i];
}

std::vector<Members::TensorEntry> Weights::entries() {
  std::vector<Members::TensorEntry> all = Members::of(module_).tensors;
  for (auto& [name, tensor] : loose_) all.push_back({name, &tensor, true});
  return all;
}

State Weights::snapshot() const {
  State all = module_.state();
  for (const auto& [name, tensor] : loose_) all[name] = detach(tensor).clone();
  return all;
}

void Weights::restore(const State& snapshot) {
  module_.load_state(of_module(snapshot));
  for (const auto& [name, tensor] : loose_) {
    // A checkpoint of format 1 has none of these.
    if (const auto stored = snapshot.find(name); stored != snapshot.end()) tensor.assign(stored->second);
  }
}

State Weights::of_module(State snapshot) {
  std::erase_if(snapshot, [](const auto& entry) { return entry.first.starts_with(loose_prefix); });
  return snapshot;
}

std::string Weights::find_unsound(const State& snapshot) {
  for (const auto& entry : entries()) {
    const auto stored = snapshot.find(entry.name);
    if (stored != snapshot.end() && !is_sound(stored->second, entry.is_parameter)) return entry.name;
  }
  return "";
}

}  // namespace xtape
