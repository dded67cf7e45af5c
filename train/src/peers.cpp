#include "peers.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <xtape/check.hpp>
#include <xtape/sparse.hpp>

namespace xtape {
namespace {

std::vector<double> numbers_of(const Tensor& x) { return {x.data<double>(), x.data<double>() + x.size()}; }

}  // namespace

std::vector<double> Peers::sum(const std::vector<double>& own) const {
  if (!ranks_) return own;
  const Tensor values(own, {own.size()});
  ranks_->sum(values);
  return numbers_of(values);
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

PooledLoss Peers::combine(const PooledLoss& own) {
  if (!ranks_) return own;
  // A rank with no rows has no parts, but all must send as many numbers. So after its parts each sends a
  // count of them, in a place of its own.
  while (true) {
    PooledLoss padded = own;
    padded.parts.resize(usual_parts_);
    padded.parts.resize(usual_parts_ + count());
    padded.parts[usual_parts_ + rank()].total = static_cast<double>(own.parts.size());
    const Tensor packed = padded.pack();
    ranks_->sum(packed);
    PooledLoss whole = PooledLoss::unpack(packed);
    const auto counts = std::span(whole.parts).subspan(usual_parts_);
    const auto parts = static_cast<size_t>(std::ranges::max(counts, {}, &PooledLoss::Part::total).total);
    whole.parts.resize(parts);
    if (std::exchange(usual_parts_, parts) == parts) return whole;
  }
}

bool Peers::add_gradients(const std::vector<Tensor>& parameters, bool stopping) {
  if (!ranks_ || parameters.empty()) return any(stopping);
  // Votes travel behind the gradients: for each parameter, whether this rank has a gradient and whether that
  // is dense, and last whether it is stopping.
  std::vector<SparseGradient> own;
  std::vector<double> votes;
  for (const Tensor& parameter : parameters) {
    const auto& [values, rows] = own.emplace_back(sparse_grad(parameter));
    votes.push_back(values.defined() ? 1 : 0);
    votes.push_back(values.defined() && !rows.defined() ? 1 : 0);
  }
  votes.push_back(stopping ? 1 : 0);

  usually_dense_.resize(parameters.size());
  while (true) {
    const std::vector<double> totals = add_dense(parameters, votes);
    std::vector<bool> dense(parameters.size());
    for (size_t i = 0; i < parameters.size(); ++i) dense[i] = totals[2 * i + 1] > 0;
    if (std::exchange(usually_dense_, dense) != dense) {
      for (size_t i = 0; i < parameters.size(); ++i) set_sparse_grad(parameters[i], own[i]);
      continue;
    }
    // A parameter that no rank reached keeps no gradient, as in one process.
    for (size_t i = 0; i < parameters.size(); ++i)
      if (!dense[i] && totals[2 * i] > 0) add_rows(parameters[i]);
    return totals.back() > 0;
  }
}

std::vector<double> Peers::add_dense(const std::vector<Tensor>& parameters,
                                     const std::vector<double>& votes) const {
  std::map<DType, std::vector<Tensor>> by_dtype;
  by_dtype[parameters.front().dtype()];  // the votes need a buffer even if no gradient does
  for (size_t i = 0; i < parameters.size(); ++i)
    if (usually_dense_[i]) by_dtype[parameters[i].dtype()].push_back(parameters[i]);
  std::vector<double> totals;
  for (const auto& [dtype, dense] : by_dtype) totals = add_in_one_buffer(dense, dtype, votes);
  return totals;
}

// The ranks' rows are laid end to end. Each fills its own part and leaves zeros in the rest, so the sum gives
// every rank all of them.
void Peers::add_rows(const Tensor& parameter) const {
  const SparseGradient own = sparse_grad(parameter);
  std::vector<double> counts(count());
  counts[rank()] = own.rows.defined() ? static_cast<double>(own.rows.size()) : 0;
  counts = sum(counts);
  const auto first = static_cast<int64_t>(std::reduce(counts.begin(), counts.begin() + rank()));
  const auto total = static_cast<int64_t>(std::reduce(counts.begin(), counts.end()));
  const SparseGradient all{zeros(parameter.shape().with(0, total), parameter.dtype()),
                           zeros({total}, DType::int64)};
  if (own.rows.defined()) {
    const Tensor places = arange(first, first + own.rows.size(), DType::int64);
    assign_rows(all.values, places, own.values);
    assign_rows(all.rows, places, own.rows);
  }
  ranks_->sum(all.values);
  ranks_->sum(all.rows);
  set_sparse_grad(parameter, all);
}

// Each gradient is copied to its place in the buffer and stays there, so the sum needs no unpacking.
std::vector<double> Peers::add_in_one_buffer(const std::vector<Tensor>& parameters, DType dtype,
                                             const std::vector<double>& votes) const {
  int64_t size = std::ssize(votes);
  for (const Tensor& p : parameters) size += p.size();
  const auto flat = std::make_shared<Tensor>(empty({size}, dtype));
  std::byte* next = flat->mutable_bytes().data();
  for (const Tensor& p : parameters) {
    const Tensor place = Tensor::adopt(next, p.shape(), dtype, flat);
    place.assign(p.grad().defined() ? p.grad() : zeros({}, dtype));
    set_sparse_grad(p, {place});  // dense now, whatever it was on this rank
    next += place.bytes().size();
  }
  const Tensor tail = Tensor::adopt(next, {votes.size()}, dtype, flat);
  tail.assign(Tensor(votes, tail.shape()).to(dtype));
  ranks_->sum(*flat);
  return numbers_of(tail.to(DType::float64));
}

}  // namespace xtape
