#pragma once

#include "evaluation.hpp"

namespace xtape::cli {

/// A page of SVG: the loss curves, beside predicted against true values or a confusion matrix.
std::string draw_report(const std::string& title, const std::string& subtitle, const FitStatus& status,
                        const Evaluation& evaluation, const Encoding& encoding);

}  // namespace xtape::cli
