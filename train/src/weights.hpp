#pragma once

#include <xtape/optimizer.hpp>

namespace xtape {

/// All that training changes: a module's tensors, and any parameter that only the optimizer holds, such as a
/// learnt temperature.
class Weights {
 public:
  Weights(Module& module, const Optimizer& optimizer);

  std::vector<Members::TensorEntry> entries();
  State snapshot() const;
  void restore(const State& snapshot);
  static State of_module(State snapshot);
  /// The name of the first tensor in a snapshot that has diverged or is damaged, or "".
  std::string find_unsound(const State& snapshot);

 private:
  Module& module_;
  State loose_;
};

}  // namespace xtape
