#pragma once

#include <xtape/check.hpp>
#include <xtape/ops.hpp>
#include <xtape/registry.hpp>
#include <xtape/tape.hpp>

namespace xtape {

struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
};

/// Normalises each feature of [B, D] or [B, T, D] over the batch and its real positions. Eval mode uses the
/// running statistics, and so does a batch of one value, which has no variance of its own.
class BatchNorm : public Module {
 public:
  explicit BatchNorm(int64_t width, const BatchNormOptions& options = {})
      : weight(full_parameter({checked_size("batch_norm", "width", width)}, 1)),
        bias(full_parameter({width}, 0)),
        running_mean(detach(full_parameter({width}, 0))),
        running_var(detach(full_parameter({width}, 1))),
        num_batches_tracked(zeros({}, DType::int64)),
        options_(options) {}

  static BatchNorm from_call(LayerCall& call) {
    check_input(call.input, call.width());
    call.scratch = 2 * call.width();
    return BatchNorm(call.width());
  }

  Tensor forward(const Tensor& x) const override {
    check_input(x.shape(), weight.size());
    const Tensor lengths = lengths_for(x);
    const double count = lengths.defined() ? sum(lengths).item() : double(x.size()) / weight.size();
    if (!training() || count < 2) return rescale(x - running_mean, running_var);

    const Axes rows = x.rank() == 2 ? Axes{0} : Axes{0, 1};
    const Tensor mean = sum(zero_padding(x), rows) / count;
    const Tensor centred = zero_padding(x - mean);
    const Tensor variance = sum(centred * centred, rows) / count;
    Tensor y = rescale(centred, variance);
    track(mean, variance, count);
    return y;
  }

  void members(Members& m) override {
    m("weight", weight);
    m("bias", bias);
    m.buffer("running_mean", running_mean);
    m.buffer("running_var", running_var);
    m.buffer("num_batches_tracked", num_batches_tracked);
  }

  Tensor weight, bias, running_mean, running_var, num_batches_tracked;

 private:
  static void check_input(const Shape& input, int64_t width) {
    require((input.size() == 2 || input.size() == 3) && input.back() == width, "batch_norm",
            "expected [B, {0}] or [B, T, {0}], got {1}", width, input);
  }

  Tensor rescale(const Tensor& centred, const Tensor& variance) const {
    return centred * (weight / sqrt(variance + options_.eps)) + bias;
  }

  void track(const Tensor& mean, const Tensor& variance, double count) const {
    const NoGrad unrecorded;
    const Tensor unbiased = variance * (count / (count - 1));
    running_mean.assign(running_mean + options_.momentum * (mean - running_mean));
    running_var.assign(running_var + options_.momentum * (unbiased - running_var));
    num_batches_tracked.assign(num_batches_tracked + 1);
  }

  BatchNormOptions options_;
};

}  // namespace xtape
