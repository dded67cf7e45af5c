// L-BFGS with a strong Wolfe line search, for smooth losses on one fixed batch.
#pragma once

#include <functional>
#include <vector>

#include <xtape/tensor.hpp>

namespace xtape {

struct LBFGSOptions {
  int64_t max_iterations = 1000;
  int64_t history = 20;  // steps remembered
  /// Stop when no element of the gradient is larger. It always stops when the loss no longer falls.
  double gradient_tolerance = 0;
};

struct LBFGSResult {
  double loss = 0;
  int64_t iterations = 0;
  int64_t evaluations = 0;
  bool converged = false;  // false if max_iterations ended it
};

class Tape;

class LBFGS {
 public:
  explicit LBFGS(const std::vector<Tensor>& parameters, const LBFGSOptions& options = {});

  /// Leaves the parameters at the lowest loss found, or as they were if `loss` throws. `loss` is called
  /// under a fresh tape each time, and must give the same value for the same parameters.
  LBFGSResult minimize(const std::function<Tensor()>& loss);
  /// For a loss that contains derivatives: it is given the tape, which is a higher-order one.
  LBFGSResult minimize(const std::function<Tensor(Tape&)>& loss);

 private:
  LBFGSResult run(const std::function<Tensor(Tape&)>& loss, bool higher_order);

  std::vector<Tensor> parameters_;
  LBFGSOptions options_;
};

}  // namespace xtape
