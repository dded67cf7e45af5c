#pragma once

#include <functional>
#include <span>

#include <xtape/tensor.hpp>

// How Optimizer shares out many updates that are each too short to share.
namespace xtape::detail {

struct UpdateJob {
  size_t number;
  const Tensor* parameter;
  double nanoseconds;
};

/// Calls `update(number)` for each job, and for several at once where that is safe and worth it.
void update_side_by_side(std::span<const UpdateJob> jobs, const std::function<void(size_t)>& update);

}  // namespace xtape::detail
