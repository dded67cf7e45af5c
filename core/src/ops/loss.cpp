#include <xtape/loss.hpp>

#include "apply.hpp"
#include "loops/strided.hpp"

namespace xtape {
namespace {

void check_pair(const char* name, const Tensor& prediction, const Tensor& target) {
  require_float(name, prediction);
  require_same_dtype(name, prediction, target);
  require(prediction.shape() == target.shape(), name,
          "the prediction is {} but the target is {}; a loss never broadcasts, so reshape one",
          prediction.shape(), target.shape());
}

Tensor error_of(const char* name, const Tensor& prediction, const Tensor& target) {
  check_pair(name, prediction, target);
  return prediction - target;
}

constexpr const char* entropy_name = "cross_entropy";

/// The class of each row, with 0 standing in for those that `counted` leaves out.
struct Targets {
  Tensor classes, counted;
};

Tensor entropy_definition(const Tensor& logits, const Targets& targets, const CrossEntropyOptions& options) {
  const Tensor log_p = log_softmax(logits), counted = targets.counted.to(logits.dtype());
  const bool weighted = options.weight.defined();
  const Tensor weights = weighted ? counted * index_select(options.weight, 0, targets.classes) : counted;
  // An ignored row may hold anything, so it is chosen away, not multiplied by 0.
  const auto total = [&](const Tensor& per_row) { return sum(where(counted, per_row, 0)); };
  Tensor loss = total(squeeze(gather(log_p, -1, unsqueeze(targets.classes, -1)), -1) * weights);
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    loss = (1 - smoothing) * loss + smoothing * total(mean(weighted ? log_p * options.weight : log_p, -1));
  }
  const Tensor count = sum(weights);
  return (0 - loss) / where(count, count, 1);
}

/// Makes the gradient in the same pass as the loss, out of the softmax.
template <class T>
Tensor fused_entropy(const Tensor& logits, const Targets& targets) {
  const int64_t rows = rows_of(logits), classes = logits.shape().back();
  const Tensor log_sums = empty({rows, 2}, logits.dtype()), slopes = softmax_rows(false, logits, log_sums);
  const T *const x = raw<T>(logits), *const sums = raw<T>(log_sums);
  const int64_t *const labels = raw<int64_t>(targets.classes), *const counted = raw<int64_t>(targets.counted);
  T* const slope = raw<T>(slopes);
  double total = 0, count = 0;
  for (int64_t i = 0; i < rows; ++i) {
    if (counted[i] == 0) {
      std::fill_n(slope + i * classes, classes, 0);
      continue;
    }
    const int64_t label = i * classes + labels[i];
    total += sums[2 * i + 1] + (static_cast<double>(sums[2 * i]) - x[label]);
    slope[label] -= 1;
    ++count;
  }
  count = std::max(count, 1.0);
  Tensor out = scalar(entropy_name, total / count, logits.dtype());
  record(entropy_name, out, saved(slopes),
         wrt(logits, [count](auto& g, auto& slopes) { return slopes * (g / count); }));
  return out;
}

}  // namespace

Tensor mse_loss(const Tensor& prediction, const Tensor& target) {
  return sum_of_squares("mse_loss", error_of("mse_loss", prediction, target), {}, false,
                        1.0 / prediction.size());
}

Tensor l1_loss(const Tensor& prediction, const Tensor& target) {
  return mean(abs(error_of("l1_loss", prediction, target)));
}

Tensor HuberLoss::operator()(const Tensor& prediction, const Tensor& target, double delta) const {
  require(delta > 0, "huber_loss", "delta must be positive, got {}", delta);
  return mean(apply(formulas::Huber{delta}, error_of("huber_loss", prediction, target)));
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target) {
  check_pair("binary_cross_entropy_with_logits", logits, target);
  return mean((1 - target) * logits + softplus(-logits));
}

Tensor CrossEntropy::operator()(const Tensor& logits, const Tensor& target,
                                const CrossEntropyOptions& options) const {
  require_float(entropy_name, logits);
  const Shape& shape = logits.shape();
  require(logits.rank() > 0 && target.shape() == Shape(shape.begin(), shape.end() - 1), entropy_name,
          "expected logits [..., classes] and targets [...], got {} and {}", shape, target.shape());
  require(target.dtype() == DType::int64, entropy_name, "the targets must be int64 classes, got {}",
          target.dtype());
  require(options.label_smoothing >= 0 && options.label_smoothing <= 1, entropy_name,
          "label_smoothing must be from 0 to 1, got {}", options.label_smoothing);
  if (options.weight.defined()) {
    require_same_dtype(entropy_name, logits, options.weight);
    require(options.weight.shape() == Shape{shape.back()}, entropy_name,
            "expected a weight for each of {} classes, got {}", shape.back(), options.weight.shape());
  }
  const Tensor counted = 1 - equal(target, options.ignore_index);
  const Targets targets{target * counted, counted};
  require_indices(entropy_name, targets.classes, shape.back(), "class");

  if (options.weight.defined() || options.label_smoothing > 0 || prefer_definition()) {
    return entropy_definition(logits, targets, options);
  }
  return with_float(logits.dtype(), [&]<class T>(T) { return fused_entropy<T>(logits, targets); });
}

}  // namespace xtape
