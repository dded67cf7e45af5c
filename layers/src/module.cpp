// What follows from a module's list of members.
#include <xtape/module.hpp>

#include <optional>
#include <unordered_set>

#include <xtape/check.hpp>
#include <xtape/detail/name_table.hpp>
#include <xtape/record.hpp>

namespace xtape {
namespace {

size_t place_of(const Members& all, std::string_view name, std::string_view operation) {
  std::vector<std::string> known;
  for (const auto& [path, module] : all.modules) {
    if (path == name) return known.size();
    known.push_back(path);
  }
  fail(ErrorCode::constraint, operation, "{}", detail::unknown("child", name, known));
}

}  // namespace

Members Members::of(const Module& root) {
  root.require_whole();
  Members all;
  const_cast<Module&>(root).members(all);  // listing changes nothing
  return all;
}

void Members::add(std::string_view name, Module& child, Replacer replacer) {
  const size_t outer_length = prefix_.size();
  modules.emplace_back(prefix_.append(name), &child);
  replacers_.push_back(std::move(replacer));
  prefix_ += '.';
  child.members(*this);
  prefix_.resize(outer_length);
}

Module& Members::in_use(Module& child) { return child.replacement_ ? *child.replacement_ : child; }

Module* Members::set_aside(Module& child, Owned replacement) {
  // Code that still reads the old weights then fails, rather than using ones that no longer count.
  Members old;
  child.members(old);
  for (const TensorEntry& entry : old.tensors) *entry.tensor = Tensor();
  child.replacement_ = std::move(replacement);
  return child.replacement_.get();
}

void Members::add(std::string_view name, Tensor& tensor, bool is_parameter) {
  if (tensor.defined()) tensors.push_back({prefix_ + std::string(name), &tensor, is_parameter});
}

Module::Module(Module&& other) noexcept
    : training_(other.training_),
      held_in_eval_(other.held_in_eval_),
      moved_from_(std::exchange(other.moved_from_, true)),
      replacement_(std::move(other.replacement_)) {}

Module& Module::operator=(Module&& other) {  // NOLINT(performance-noexcept-move-constructor)
  if (typeid(*this) != typeid(other)) {
    fail(ErrorCode::state, "module",
         "assigning a module to one of another type would lose a part of it; use replace(name, module) on "
         "its parent");
  }
  training_ = other.training_;
  held_in_eval_ = other.held_in_eval_;
  moved_from_ = std::exchange(other.moved_from_, true);
  replacement_ = std::move(other.replacement_);
  return *this;
}

void Module::require_whole() const {
  if (moved_from_)
    fail(ErrorCode::state, "module", "it was moved from; use the module or the Model that it went to");
}

std::vector<std::pair<std::string, Tensor>> Module::named_parameters() const {
  std::vector<std::pair<std::string, Tensor>> named;
  std::unordered_set<const void*> seen;
  for (auto& [name, tensor, is_parameter] : Members::of(*this).tensors) {
    if (!is_parameter || !seen.insert(tensor->identity()).second) continue;
    // After `layer.weight = values`, those values are the parameter, and must not silently stay untrained.
    if (!tensor->requires_grad() && !tensor->is_frozen() && tensor->dtype() != DType::int64 &&
        !recording(*tensor))
      tensor->requires_grad(true).mark_as_parameter();
    named.emplace_back(std::move(name), *tensor);
  }
  return named;
}

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> all;
  for (const auto& [name, tensor] : named_parameters()) all.push_back(tensor);
  return all;
}

int64_t Module::parameter_count() const {
  int64_t count = 0;
  for (const Tensor& tensor : parameters()) count += tensor.size();
  return count;
}

Tensor& Module::tensor(std::string_view name) {
  std::vector<std::string> known;
  for (const auto& entry : Members::of(*this).tensors) {
    if (entry.name == name) return *entry.tensor;
    known.push_back(entry.name);
  }
  fail(ErrorCode::constraint, "tensor", "{}", detail::unknown("parameter or buffer", name, known));
}

Module& Module::find_child(std::string_view name) {
  const Members all = Members::of(*this);
  return *all.modules[place_of(all, name, "child")].second;
}

Module& Module::replace(std::string_view name, std::unique_ptr<Module> layer) {
  require(layer != nullptr, "replace", "the module for {} is a null pointer", name);
  const Members all = Members::of(*this);
  const size_t place = place_of(all, name, "replace");
  const Module& old = *all.modules[place].second;
  if (layer->training_ != old.training_) layer->train(old.training_);
  layer->held_in_eval_ = old.held_in_eval_;
  Module* placed = all.replacers_[place](layer);
  require(placed != nullptr, "replace",
          "the parent of {} cannot hold a module of this type; let it hold the child as a "
          "std::unique_ptr<Module>",
          name);
  return *placed;
}

void Module::train(bool on) {
  for (const auto& [name, module] : Members::of(*this).modules) {
    module->training_ = on;
    if (on) module->held_in_eval_ = false;
  }
  training_ = on;
  held_in_eval_ = !on;
}

void Module::resume_training() {
  std::optional<std::string> held;  // the path of the child whose members are being passed over
  for (const auto& [name, module] : Members::of(*this).modules) {
    if (held && name.starts_with(*held)) continue;
    if (module->held_in_eval_) {
      held = name + '.';
    } else {
      module->training_ = true;
    }
  }
  training_ = true;
  held_in_eval_ = false;
}

EvalMode::EvalMode(const Module& root) {
  paused_.push_back(const_cast<Module*>(&root));
  for (const auto& [name, module] : Members::of(root).modules) paused_.push_back(module);
  // Only those in train mode are written to, so threads that share a module in eval mode do not race.
  std::erase_if(paused_, [](const Module* module) { return !module->training_; });
  for (Module* module : paused_) module->training_ = false;
}

EvalMode::~EvalMode() {
  for (Module* module : paused_) module->training_ = true;
}

void Module::to(DType dtype) {
  require(dtype != DType::int64, "to", "a module computes in float32 or float64, got {}", dtype);
  for (const auto& entry : Members::of(*this).tensors) {
    if (entry.tensor->dtype() != DType::int64) entry.tensor->convert(dtype);
  }
}

void Module::freeze(bool frozen) {
  for (const Tensor& tensor : parameters()) {
    tensor.requires_grad(!frozen);
    if (frozen) tensor.set_grad({});
  }
}

}  // namespace xtape
