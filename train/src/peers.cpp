#include "peers.hpp"

#include <algorithm>
#include <numeric>

#include <xtape/check.hpp>
#include <xtape/sparse.hpp>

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
  // For each parameter: how many ranks have a gradient, and how many of those are dense.
  std::vector<double> counts;
  for (const Tensor& parameter : parameters) {
    const auto [values, rows] = sparse_grad(parameter);
    counts.push_back(values.defined() ? 1 : 0);
    counts.push_back(values.defined() && !rows.defined() ? 1 : 0);
  }
  counts = sum(counts);
  std::map<DType, std::vector<Tensor>> dense;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (counts[2 * i] == 0) continue;  // no rank reached it, so it keeps no gradient, as in one process
    if (counts[2 * i + 1] == 0) {
      add_rows(parameters[i]);
    } else {
      dense[parameters[i].dtype()].push_back(parameters[i]);
    }
  }
  for (const auto& [dtype, reached] : dense) add_in_one_buffer(reached);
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
void Peers::add_in_one_buffer(const std::vector<Tensor>& parameters) const {
  int64_t size = 0;
  for (const Tensor& p : parameters) size += p.size();
  const DType dtype = parameters.front().dtype();
  const auto flat = std::make_shared<Tensor>(empty({size}, dtype));
  std::byte* next = flat->mutable_bytes().data();
  for (const Tensor& p : parameters) {
    const Tensor place = Tensor::adopt(next, p.shape(), dtype, flat);
    place.assign(p.grad().defined() ? p.grad() : zeros({}, dtype));
    set_sparse_grad(p, {place});  // dense now, whatever it was on this rank
    next += place.bytes().size();
  }
  ranks_->sum(*flat);
}

}  // namespace xtape
