#pragma once

#include <xtape/dataset.hpp>

namespace xtape {

/// Outputs beside their targets, ready for a loss or a metric.
struct Scored {
  /// Where there is a target for each position of a padded batch, only the real positions are kept.
  Scored(Tensor outputs, const Batch& batch);

  Tensor output, target;
};

}  // namespace xtape
