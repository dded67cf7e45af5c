#pragma once

#include "evaluation.hpp"
#include "svg.hpp"

namespace xtape::cli {

/// Draws a confusion matrix where a plot would have this box, and returns its lower right corner: many
/// classes and long names take more room.
Point draw_confusion(Svg& svg, const Box& box, const Answers& answers,
                     const std::vector<std::string>& classes);

}  // namespace xtape::cli
