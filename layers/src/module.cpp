// What follows from a module's list of members.
#include <xtape/module.hpp>

#include <unordered_set>

#include <xtape/check.hpp>

#include "suggest.hpp"

namespace xtape {

Members Members::of(const Module& root) {
  Members all;
  const_cast<Module&>(root).members(all);  // listing changes nothing
  return all;
}

void Members::operator()(std::string_view name, Module& child) {
  const size_t outer_length = prefix_.size();
  modules.emplace_back(prefix_.append(name), &child);
  prefix_ += '.';
  child.members(*this);
  prefix_.resize(outer_length);
}

void Members::add(std::string_view name, Tensor& tensor, bool is_parameter) {
  if (tensor.defined()) tensors.push_back({prefix_ + std::string(name), &tensor, is_parameter});
}

std::vector<std::pair<std::string, Tensor>> Module::named_parameters() const {
  std::vector<std::pair<std::string, Tensor>> named;
  std::unordered_set<const void*> seen;
  for (auto& [name, tensor, is_parameter] : Members::of(*this).tensors) {
    if (is_parameter && seen.insert(tensor->identity()).second) named.emplace_back(std::move(name), *tensor);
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
  std::vector<std::string> known;
  for (const auto& [path, module] : Members::of(*this).modules) {
    if (path == name) return *module;
    known.push_back(path);
  }
  fail(ErrorCode::constraint, "child", "{}", detail::unknown("child", name, known));
}

void Module::train(bool on) {
  training_ = on;
  for (const auto& [name, module] : Members::of(*this).modules) module->training_ = on;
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
