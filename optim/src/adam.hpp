// Adam's rule, which Muon also has for the parameters that are not its own.
#pragma once

#include <xtape/optimizers.hpp>

namespace xtape::detail {

constexpr double adamw_decay = 0.01;  // PyTorch's default

AdamOptions checked(const AdamOptions& options);
void adam_step(const ParameterUpdate& u, const AdamOptions& options, bool decoupled);

}  // namespace xtape::detail
