// Where `fit` gets its batches.
#pragma once

#include <functional>
#include <span>

#include <xtape/module.hpp>

namespace xtape {

struct Batch {
  Tensor x = {}, y = {};
  Tensor lengths = {};  // for padded sequences
};

/// Numbered examples, gathered a batch at a time.
class Dataset {
 public:
  using Rows = std::span<const int64_t>;
  using Gather = std::function<Batch(Rows)>;

  /// No examples.
  Dataset() = default;
  /// One example for each position of the first axis.
  Dataset(const Tensor& x, const Tensor& y, const Tensor& lengths = {});
  /// Your own source. If `gather` draws from xtape's generator, to augment, a run still resumes exactly.
  Dataset(int64_t rows, Gather gather);

  int64_t rows() const { return rows_; }
  Batch gather(Rows rows) const { return gather_(rows); }
  /// Of the tensors; 0 for your own source, whose content only you can vouch for.
  uint32_t checksum() const;

 private:
  int64_t rows_ = 0;
  Gather gather_;
  Batch whole_;
};

/// Outputs beside their targets, ready for a loss or a metric.
struct Scored {
  /// Where there is a target for each position of a padded batch, only the real positions are kept.
  Scored(Tensor outputs, const Batch& batch);
  /// How many targets a mean over this batch stands for. Negative class indices are ignored ones.
  double count() const;

  Tensor output, target;
};

}  // namespace xtape
