#pragma once

#include <xtape/dataset.hpp>

namespace xtape {

/// Outputs beside their targets, ready for a loss or a metric.
struct Scored {
  /// Where there is a target for each position of a padded batch, only the real positions are kept.
  Scored(Tensor outputs, const Batch& batch);
  /// How many targets a mean over this batch stands for. Negative class indices are ignored ones.
  double count() const;

  Tensor output, target;
};

}  // namespace xtape
