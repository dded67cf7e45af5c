#pragma once

#include <xtape/fit.hpp>

namespace xtape {

/// What `fit` asks of other ranks, all made from Ranks::sum. With no other rank, each call changes nothing.
///
/// A step takes two sums: one for the loss, and one for the gradients. The ranks must agree on the layout of
/// each beforehand, so they assume that of the step before, and the sum itself shows whether they were right.
/// If not, they do it again. The result thus never depends on earlier steps, and a run resumes exactly.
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
  /// The loss of all the ranks' rows together.
  PooledLoss combine(const PooledLoss& own);
  /// Replaces each gradient by its sum over the ranks. Returns whether any rank is `stopping`.
  bool add_gradients(const std::vector<Tensor>& parameters, bool stopping);

 private:
  std::vector<double> sum(const std::vector<double>& own) const;
  bool same(const std::string& text) const;
  void add_rows(const Tensor& parameter) const;
  /// Both return the sums of the `votes`.
  std::vector<double> add_dense(const std::vector<Tensor>& parameters,
                                const std::vector<double>& votes) const;
  std::vector<double> add_in_one_buffer(const std::vector<Tensor>& parameters, DType dtype,
                                        const std::vector<double>& votes) const;

  Ranks* ranks_;
  size_t usual_parts_ = 1;           // of the loss
  std::vector<bool> usually_dense_;  // for each parameter: whether some rank's gradient was
};

}  // namespace xtape
