// Which rows choose a run's best step. A score on those same rows would flatter it.
#pragma once

#include <xtape/examples.hpp>

#include "options.hpp"

namespace xtape::cli {

/// With folds, all training rows. Otherwise the validation rows or, if they are few, some that it takes from
/// training. If `may_lower_folds`, there are no more folds than groups.
Dataset choosing_rows(RunOptions& options, Prepared& data, bool may_lower_folds);

}  // namespace xtape::cli
