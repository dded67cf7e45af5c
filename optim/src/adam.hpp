// Adam's rule, which Muon also has for the parameters that are not its own.
#pragma once

#include <xtape/optimizers.hpp>

namespace xtape::detail {

constexpr double adamw_decay = 0.01;  // PyTorch's default

/// For `side_by_side_nanoseconds`. A large parameter is shared out by itself, so that its rows stay with the
/// threads that made their gradient.
inline double adam_nanoseconds(const Tensor& parameter) {
  constexpr double per_weight = 0.35, large = 10'000;
  const double nanoseconds = per_weight * static_cast<double>(parameter.size());
  return nanoseconds < large ? nanoseconds : 0;
}

AdamOptions checked(const AdamOptions& options);
void adam_step(const ParameterUpdate& u, const AdamOptions& options, bool decoupled);

}  // namespace xtape::detail
