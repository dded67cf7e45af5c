#pragma once

#include <string>
#include <vector>

namespace xtape::cli {

struct BenchOptions {
  /// A JSON file; without one, a few built-in workloads.
  std::string workloads;
  std::vector<std::string> only;
  std::string precision;
  double seconds = 1;
  bool json = false;
};

/// Times a training step of each workload.
void bench(const BenchOptions& options);

}  // namespace xtape::cli
