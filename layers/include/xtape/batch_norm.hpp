#pragma once

#include <vector>

#include <xtape/check.hpp>
#include <xtape/image_layer.hpp>
#include <xtape/nn.hpp>
#include <xtape/ops.hpp>
#include <xtape/registry.hpp>

namespace xtape {

struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
};

/// Normalises each feature of [B, D], [B, T, D] or [B, H, W, D] over the batch and its real positions. Eval
/// mode uses the running statistics, and so does a batch of one value, which has no variance of its own.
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
    return BatchNorm(call.width());
  }

  Tensor forward(const Tensor& x) const override {
    check_input(x.shape(), weight.size());
    if (x.rank() == 4) require_whole_images("batch_norm");
    const Tensor lengths = lengths_for(x);
    const auto count = [&] {
      return lengths.defined() ? sum(lengths).item() : double(x.size()) / weight.size();
    };
    if (!training() || count() < 2)
      return batch_norm(x, weight, bias, running_mean, running_var, options_.eps);
    const Tensor rows = flatten(x, 0, -2);
    if (!lengths.defined()) return reshape(normalize(rows), x.shape());

    // Normalise the real rows alone, and put each back in its place.
    std::vector<int64_t> real, places(rows.shape()[0]);
    for (int64_t b = 0; b < lengths.size(); ++b) {
      for (int64_t t = 0; t < lengths.data<int64_t>()[b]; ++t) {
        real.push_back(b * x.shape()[1] + t);
        places[real.back()] = std::ssize(real) - 1;
      }
    }
    const Tensor y = normalize(index_select(rows, 0, Tensor(real, {real.size()})));
    return zero_padding(index_select(y, 0, Tensor(places, {x.shape()[0], x.shape()[1]})));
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
    require(input.size() >= 2 && input.size() <= 4 && input.back() == width, "batch_norm",
            "expected [B, {0}], [B, T, {0}] or [B, H, W, {0}], got {1}", width, input);
  }

  /// By the rows' own statistics, which the running ones then follow.
  Tensor normalize(const Tensor& rows) const {
    const BatchNormalized batch = batch_norm(rows, weight, bias, options_.eps);
    const Tensor unbiased = batch.variance * (rows.shape()[0] / (rows.shape()[0] - 1.0));
    running_mean.assign(running_mean + options_.momentum * (batch.mean - running_mean));
    running_var.assign(running_var + options_.momentum * (unbiased - running_var));
    num_batches_tracked.assign(num_batches_tracked + 1);
    return batch.y;
  }

  BatchNormOptions options_;
};

}  // namespace xtape
