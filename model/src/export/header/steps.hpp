// A causal model, one position at a time.
#pragma once

#include <optional>

#include "code.hpp"

namespace xtape::exporting {

struct Steps {
  std::string members;  // of the State
  int64_t most = 0;
};

/// Adds `step(state, input, output, workspace)` to the functions, if the model can run on a Cache whose
/// tensors keep their shapes.
std::optional<Steps> add_steps(Code& code, const Model& model);

}  // namespace xtape::exporting
