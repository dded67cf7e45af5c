#pragma once

#include <string>
#include <vector>

#include <xtape/network.hpp>
#include <xtape/optim.hpp>

namespace xtape::cli {

struct Workload {
  std::string name, network, loss;
  std::vector<int64_t> input, output;
  int64_t tokens;  // the vocabulary, if the input is token ids; else 0
};

/// Those of a JSON file, or the built-in ones if the path is empty. Unless `only` is empty, just those named.
std::vector<Workload> read_workloads(const std::string& path, const std::vector<std::string>& only);

/// A workload's network with random data, and a user's loop over it.
class TrainingStep {
 public:
  explicit TrainingStep(const Workload& workload);
  void operator()();
  const NetworkPlan& plan() const { return network_.plan(); }

 private:
  bool classes_;
  Network network_;
  Tensor x_, y_;
  Adam optimizer_{network_.parameters(), {.lr = 1e-3}};
};

}  // namespace xtape::cli
