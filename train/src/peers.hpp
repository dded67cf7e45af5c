#pragma once

#include <xtape/fit.hpp>

namespace xtape {

/// A mean that is built from the means of batches.
struct RunningMean {
  double total = 0, count = 0;

  static RunningMean of(double mean, double count) { return {count > 0 ? mean * count : 0, count}; }
  void add(const RunningMean& other) {
    total += other.total;
    count += other.count;
  }
  double value() const { return count > 0 ? total / count : 0; }
};

struct StepOutcome {
  RunningMean loss = {};
  bool stop = false;
};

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
  RunningMean combine(const RunningMean& own) const;
  /// Turns each rank's gradients, and its outcome, into those of the whole batch.
  StepOutcome combine(const StepOutcome& own, const std::vector<Tensor>& parameters) const;

 private:
  std::vector<double> sum(const std::vector<double>& own) const;
  bool same(const std::string& text) const;
  void add_gradients(const std::vector<Tensor>& parameters, double share) const;

  Ranks* ranks_;
};

}  // namespace xtape
