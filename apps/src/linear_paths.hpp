// The two steps around the training of a network like the default for tables: before it the linear path is
// fitted, and after it the two are blended.
#pragma once

#include <xtape/encoding.hpp>
#include <xtape/network.hpp>
#include <xtape/tabular.hpp>

#include "criterion.hpp"
#include "evaluation.hpp"

namespace xtape::cli {

class LinearPaths {
 public:
  /// Finds them, for a table or a series, if each member is one `linear_path`, perhaps inside a `relative`.
  /// Without `members` the network is its own member.
  LinearPaths(Network& network, Ensemble* members, const Encoding& encoding);
  bool empty() const { return paths_.empty(); }

  /// Fits each path to a sample of the training rows, and returns the linear models.
  Ensemble fit(const Batch& sample, const Encoding& encoding, const Criterion& criterion) const;
  /// Leaves the layers alone to be trained.
  void set_aside() const;
  /// Sets the shares that do best on rows which `predict` never trained on. For classes that calibrates too.
  void blend(const Batch& unseen, const Predict& predict, const Encoding& encoding,
             const Criterion& criterion) const;

 private:
  void set_shares(double layers, double linear) const;

  std::vector<LinearPath*> paths_;
  const Relative* relative_ = nullptr;  // the first member's
};

/// The batch with the criterion's weights as its own.
Batch weighted(Batch batch, const Criterion& criterion);

}  // namespace xtape::cli
