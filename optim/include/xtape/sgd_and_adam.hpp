// SGD, Adam and AdamW, with PyTorch's formulas and defaults.
#pragma once

#include <vector>

#include <xtape/optimizer.hpp>

namespace xtape {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

class SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Tensor>& parameters, const SGDOptions& options = {});

 protected:
  void update(const Update& u) override;
  bool updates_rows(const Tensor& /*parameter*/) const override { return true; }
  bool scales_gradients() const override;

 private:
  SGDOptions options_;
};

struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  std::optional<double> weight_decay = {};  // 0 for Adam, 0.01 for AdamW
};

/// Weight decay is added to the gradient.
class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Tensor>& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, false) {}

 protected:
  Adam(const std::vector<Tensor>& parameters, const AdamOptions& options, bool decoupled);
  void update(const Update& u) override;
  bool updates_rows(const Tensor& /*parameter*/) const override { return true; }
  bool scales_gradients() const override;
  double side_by_side_nanoseconds(const Tensor& parameter) const override;

 private:
  AdamOptions options_;
  bool decoupled_;
};

/// Weight decay shrinks the parameter directly.
class AdamW : public Adam {
 public:
  explicit AdamW(const std::vector<Tensor>& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, true) {}
};

}  // namespace xtape
