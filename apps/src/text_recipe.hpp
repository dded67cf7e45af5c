// What `train` picks for a text. In the minute or so that a run may take, a recurrent network learns far more
// than attention does.
#pragma once

#include <xtape/examples.hpp>
#include <xtape/plan.hpp>

#include "options.hpp"

namespace xtape::cli {

std::string text_network(const Prepared& data);

/// For a recurrent network on a text, fills in what differs from the general rules.
void complete_text_recipe(RunOptions& options, const Prepared& data, const NetworkPlan& plan);

}  // namespace xtape::cli
