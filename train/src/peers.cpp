#include "peers.hpp"

#include <algorithm>

#include <xtape/check.hpp>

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

PooledLoss Peers::combine(const PooledLoss& own) const {
  if (!ranks_) return own;
  // A rank with no rows has no parts, but all must send as many numbers.
  std::vector<double> counts(count());
  counts[rank()] = static_cast<double>(own.parts.size());
  PooledLoss padded = own;
  padded.parts.resize(static_cast<size_t>(std::ranges::max(sum(counts))));
  const Tensor packed = padded.pack();
  ranks_->sum(packed);
  return PooledLoss::unpack(packed);
}

void Peers::add_gradients(const std::vector<Tensor>& parameters) const {
  if (!ranks_) return;
  std::vector<double> has_gradient;
  has_gradient.reserve(parameters.size());
  for (const Tensor& parameter : parameters) has_gradient.push_back(parameter.grad().defined() ? 1 : 0);
  has_gradient = sum(has_gradient);
  for (const DType dtype : {DType::float32, DType::float64}) {
    std::vector<Tensor> reached;  // a parameter that no rank reached keeps no gradient, as in one process
    for (size_t i = 0; i < parameters.size(); ++i)
      if (has_gradient[i] > 0 && parameters[i].dtype() == dtype) reached.push_back(parameters[i]);
    if (!reached.empty()) add_in_one_buffer(reached);
  }
}

// Each gradient is copied to its place in the buffer and stays there, so the sum needs no unpacking.
void Peers::add_in_one_buffer(const std::vector<Tensor>& parameters) const {
  int64_t size = 0;
  for (const Tensor& p : parameters) size += p.size();
  const DType dtype = parameters.front().dtype();
  const auto flat = std::make_shared<Tensor>(empty({size}, dtype));
  std::byte* next = flat->mutable_bytes().data();
  for (const Tensor& p : parameters) {
    const Tensor place = Tensor::adopt(next, p.shape(), dtype, flat);
    place.assign(p.grad().defined() ? p.grad() : zeros({}, dtype));
    p.set_grad(place);
    next += place.bytes().size();
  }
  ranks_->sum(*flat);
}

}  // namespace xtape
