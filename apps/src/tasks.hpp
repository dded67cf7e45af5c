#pragma once

#include <map>

#include <xtape/examples.hpp>

namespace xtape::cli {

/// A built-in problem.
struct Task {
  /// Draws the examples from this thread's generator.
  Batch (*generate)();
  std::string loss;
  std::string net = {};  // if empty, the default for its kind of data
};

const std::map<std::string, Task>& tasks();

}  // namespace xtape::cli
