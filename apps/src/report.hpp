#pragma once

#include <xtape/fit.hpp>

#include "columns.hpp"

namespace xtape::cli {

struct Report {
  std::string title, subtitle;
  const FitStatus& status;
  const Answers& answers;
  const Encoding& encoding;
  Importance importance;
};

/// A page of SVG, with the panels that suit the data.
std::string draw_report(const Report& report);

}  // namespace xtape::cli
