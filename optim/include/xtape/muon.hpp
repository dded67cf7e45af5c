// Muon: momentum, made nearly orthogonal before each step.
#pragma once

#include <array>
#include <unordered_set>

#include <xtape/sgd_and_adam.hpp>

namespace xtape {

/// How a matrix's shape scales its learning rate.
enum class AdjustLr {
  original,        // by √(rows / columns), if that is above 1
  match_rms_adamw  // by 0.2 √max(rows, columns), so that AdamW's rates and decays carry over
};

struct MuonOptions {
  double lr = 1e-3;
  double weight_decay = 0.1;
  double momentum = 0.95;
  bool nesterov = true;
  std::array<double, 3> ns_coefficients = {3.4445, -4.7750, 2.0315};  // of the Newton-Schulz iteration
  double eps = 1e-7;
  int64_t ns_steps = 5;
  AdjustLr adjust_lr_fn = AdjustLr::original;
};

class Muon : public Optimizer {
 public:
  explicit Muon(const std::vector<Tensor>& matrices, const MuonOptions& options = {});
  /// Muon for the model's `hidden_matrices` and, as group 1, AdamW for its other parameters.
  explicit Muon(const Module& model, const MuonOptions& options = {}, const AdamOptions& others = {});

 protected:
  void update(const Update& u) override;
  Tensor initial_moment(const Tensor& parameter, size_t place) const override;
  bool updates_rows(const Tensor& parameter) const override { return by_adamw(parameter); }
  bool scales_gradients() const override;
  double side_by_side_nanoseconds(const Tensor& parameter) const override;

 private:
  bool by_adamw(const Tensor& parameter) const { return others_.contains(parameter.identity()); }

  MuonOptions options_;
  AdamOptions adamw_;
  std::unordered_set<const void*> others_;
};

/// The parameters with two axes, except embeddings, linear paths and the first and the last layer: in an
/// ensemble, each member's.
std::vector<Tensor> hidden_matrices(const Module& model);

}  // namespace xtape
