#include "peers.hpp"

#include <xtape/check.hpp>
#include <xtape/ops.hpp>

namespace xtape {

std::vector<double> Peers::sum(const std::vector<double>& own) const {
  if (!ranks_) return own;
  const Tensor values(own, {own.size()});
  ranks_->sum(values);
  return {values.data<double>(), values.data<double>() + values.size()};
}

void Peers::copy_from_first(const Tensor& values) const {
  if (!ranks_) return;
  if (rank() != 0) values.assign(zeros({}, values.dtype()));
  ranks_->sum(values);
}

bool Peers::same(const std::string& text) const {
  const auto hash = static_cast<int64_t>(std::hash<std::string>{}(text));
  const Tensor first({hash}, {1});
  copy_from_first(first);
  return sum({*first.data<int64_t>() == hash ? 0.0 : 1.0})[0] == 0;
}

void Peers::require_same(const Settings& settings) const {
  // The names go first, so that every rank makes the same number of calls.
  std::string names;
  for (const auto& [name, value] : settings) names += name + '\n';
  require(same(names), "fit", "the ranks were given different settings");
  for (const auto& [name, value] : settings)
    require(same(value), "fit", "the ranks were given different data or settings: they differ in {}", name);
}

RunningMean Peers::combine(const RunningMean& own) const {
  const auto all = sum({own.total, own.count});
  return {all[0], all[1]};
}

StepOutcome Peers::combine(const StepOutcome& own, const std::vector<Tensor>& parameters) const {
  if (!ranks_) return own;
  std::vector<double> facts{own.loss.total, own.loss.count, own.stop ? 1.0 : 0.0};
  const size_t first_flag = facts.size();
  for (const Tensor& parameter : parameters) facts.push_back(parameter.grad().defined() ? 1 : 0);
  facts = sum(facts);

  // A parameter that no rank reached keeps no gradient, as in one process.
  std::vector<Tensor> reached;
  for (size_t i = 0; i < parameters.size(); ++i)
    if (facts[first_flag + i] > 0) reached.push_back(parameters[i]);
  const StepOutcome all{{facts[0], facts[1]}, facts[2] > 0};
  if (!reached.empty()) add_gradients(reached, own.loss.count > 0 ? own.loss.count / all.loss.count : 0);
  return all;
}

// Each gradient is scaled into its place in one buffer and stays there, so the sum needs no unpacking.
void Peers::add_gradients(const std::vector<Tensor>& parameters, double share) const {
  int64_t size = 0;
  for (const Tensor& p : parameters) size += p.size();
  const DType dtype = parameters.front().dtype();
  const auto flat = std::make_shared<Tensor>(empty({size}, dtype));
  std::byte* next = flat->mutable_bytes().data();
  for (const Tensor& p : parameters) {
    require(p.dtype() == dtype, "fit", "ranks need parameters of one dtype, got {} and {}", dtype, p.dtype());
    const Tensor place = Tensor::adopt(next, p.shape(), dtype, flat);
    place.assign(p.grad().defined() ? p.grad() * share : zeros({}, dtype));
    p.set_grad(place);
    next += place.bytes().size();
  }
  ranks_->sum(*flat);
}

}  // namespace xtape
