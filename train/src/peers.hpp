#pragma once

#include <xtape/fit.hpp>

namespace xtape {

/// What `fit` asks of other ranks, all made from Ranks::sum. With no other rank, each call changes nothing.
class Peers {
 public:
  explicit Peers(Ranks* ranks) : ranks_(ranks && ranks->count() > 1 ? ranks : nullptr) {}

  int rank() const { return ranks_ ? ranks_->rank() : 0; }
  int count() const { return ranks_ ? ranks_->count() : 1; }

  /// Fails on every rank unless all have the same values.
  void require_same(const Settings& settings) const;
  /// Gives every rank the values of rank 0.
  void copy_from_first(const Tensor& values) const;
  bool any(bool own) const { return ranks_ ? sum({own ? 1.0 : 0.0})[0] > 0 : own; }
  PooledLoss combine(const PooledLoss& own) const;
  /// Replaces each gradient by its sum over the ranks.
  void add_gradients(const std::vector<Tensor>& parameters) const;

 private:
  std::vector<double> sum(const std::vector<double>& own) const;
  bool same(const std::string& text) const;
  void add_rows(const Tensor& parameter) const;
  void add_in_one_buffer(const std::vector<Tensor>& parameters) const;

  Ranks* ranks_;
};

}  // namespace xtape
