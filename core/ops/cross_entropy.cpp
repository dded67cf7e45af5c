#include <numeric>

#include "averaging.hpp"

// The losses of classifiers. `chain` multiplies by weights, so that a weight of 0 cancels an infinite loss.
namespace xtape {
namespace {

constexpr const char* entropy_name = "cross_entropy";

void check_scores(const char* name, const Tensor& scores, const Tensor& weight) {
  require_float(name, scores);
  require(scores.rank() > 0, name, "expected [..., classes], got {}", scores.shape());
  require_same_dtype(name, scores, weight);
  if (!weight.defined()) return;
  require(weight.shape() == Shape{scores.shape().back()}, name,
          "expected a weight for each of {} classes, got {}", scores.shape().back(), weight.shape());
}

/// The class of each row, with 0 standing in for those that `counted` leaves out.
struct Targets {
  Targets(const char* name, const Shape& scores, const Tensor& target, int64_t ignore_index) {
    require(target.shape() == all_but_last(scores), name,
            "expected logits [..., classes] and targets [...], got {} and {}", scores, target.shape());
    require(target.dtype() == DType::int64, name, "the targets must be int64 classes, got {}",
            target.dtype());
    counted = not_equal(target, ignore_index);
    classes = target * counted;
    require_indices(name, classes, scores.back(), "class");
    count = std::accumulate(raw<int64_t>(counted), raw<int64_t>(counted) + counted.size(), int64_t{0});
  }

  Tensor classes, counted;
  int64_t count;
};

Tensor class_loss(const Tensor& log_p, const Targets& targets, const CrossEntropyOptions& options) {
  const bool weighted = options.weight.defined();
  // What belongs to an ignored row may be anything, so it is chosen away, not multiplied by 0.
  const Tensor counted = targets.counted.to(log_p.dtype());
  const Tensor weights =
      weighted ? where(counted, index_select(options.weight, 0, targets.classes), 0) : counted;
  const Tensor picked = squeeze(gather(log_p, -1, unsqueeze(targets.classes, -1)), -1);
  Tensor gains = where(counted, picked, 0);
  if (weighted) gains = chain(gains, weights);
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    const Tensor spread =
        mean(weighted ? chain(log_p, where(unsqueeze(counted, -1), options.weight, 0)) : log_p, -1);
    gains = (smoothing < 1 ? (1 - smoothing) * gains : zeros({}, log_p.dtype())) +
            smoothing * where(counted, spread, 0);
  }
  if (options.reduction != Reduction::mean) return reduce_losses(0 - gains, options.reduction);
  const Tensor count = sum(weights);
  return mean_over(detach(count).item(), (0 - sum(gains)) / where(count, count, 1));
}

Tensor soft_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  require(target.shape() == logits.shape(), entropy_name,
          "the targets must be int64 classes, or probabilities in the shape of the logits {}; got {} {}",
          logits.shape(), target.dtype(), target.shape());
  require_same_dtype(entropy_name, logits, target);
  require(options.ignore_index < 0, entropy_name, "ignore_index is for int64 classes, not for probabilities");
  const double smoothing = options.label_smoothing;
  Tensor shares = smoothing > 0 ? (1 - smoothing) * target + smoothing / logits.shape().back() : target;
  if (options.weight.defined()) shares = chain(options.weight, shares);
  return reduce_losses(0 - sum(chain(log_softmax(logits), shares), -1), options.reduction);
}

template <class T>
Tensor fused_entropy(const Tensor& logits, const Targets& targets, Reduction reduction) {
  const int64_t rows = rows_of(logits), classes = logits.shape().back();
  const int64_t *const labels = raw<int64_t>(targets.classes), *const counted = raw<int64_t>(targets.counted);
  const Averaging averaging(reduction, targets.classes.shape(), targets.count);
  const double count = std::max(averaging.divisor(), 1.0);
  const T share = 1 / count;
  const Tensor slopes = empty(logits.shape(), dtype_of<T>), log_sums = empty({rows, 2}, dtype_of<T>),
               losses = empty({rows}, DType::float64);
  share_ranges(rows, softmax_nanoseconds(logits), [&](int64_t begin, int64_t end) {
    const T *const x = raw<T>(logits), *const sums = raw<T>(log_sums);
    T* const slope = raw<T>(slopes);
    float_loops<T>().softmax(false, end - begin, classes, x + begin * classes, share, slope + begin * classes,
                             row_at<T>(log_sums, begin));
    for (int64_t i = begin; i < end; ++i) {
      const int64_t label = i * classes + labels[i];
      raw<double>(losses)[i] =
          counted[i] ? sums[2 * i + 1] + (static_cast<double>(sums[2 * i]) - x[label]) : 0;
      slope[label] -= share;
      if (!counted[i]) std::fill_n(slope + i * classes, classes, 0);
    }
  });
  Tensor out = scalar(entropy_name, sum(losses).item() / count, logits.dtype());
  record(entropy_name, out, saved(slopes), wrt(logits, scaled_by));
  return averaging.declared(out);
}

}  // namespace

Tensor detail::class_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  check_scores(entropy_name, logits, options.weight);
  require(options.label_smoothing >= 0 && options.label_smoothing <= 1, entropy_name,
          "label_smoothing must be from 0 to 1, got {}", options.label_smoothing);
  if (target.dtype() != DType::int64) return soft_entropy(logits, target, options);
  const Targets targets(entropy_name, logits.shape(), target, options.ignore_index);
  if (options.weight.defined() || options.label_smoothing > 0 || options.reduction == Reduction::none ||
      prefer_definition()) {
    // The softmax of an ignored row could be NaN, and its gradient with it.
    const bool some_ignored = targets.count < target.size();
    const Tensor safe = some_ignored ? where(unsqueeze(targets.counted, -1), logits, 0) : logits;
    return class_loss(log_softmax(safe), targets, options);
  }
  return with_float(logits.dtype(),
                    [&]<class T>(T) { return fused_entropy<T>(logits, targets, options.reduction); });
}

Tensor detail::class_likelihood(const Tensor& log_p, const Tensor& target, const NllOptions& options) {
  check_scores("nll_loss", log_p, options.weight);
  return class_loss(log_p, {"nll_loss", log_p.shape(), target, options.ignore_index},
                    {.weight = options.weight, .reduction = options.reduction});
}

Tensor detail::binary_entropy(const Tensor& logits, const Tensor& target,
                              const BinaryCrossEntropyOptions& options) {
  constexpr const char* name = "binary_cross_entropy_with_logits";
  check_pair(name, logits, target);
  const auto weighted = [&](const Tensor& x, const Tensor& weight) {
    if (!weight.defined()) return x;
    require_same_dtype(name, logits, weight);
    require(broadcasts_to(weight.shape(), logits.shape()), name,
            "the weights {} do not broadcast to the logits {}", weight.shape(), logits.shape());
    return chain(x, weight);
  };
  // Mirrored to be negative, a confident logit keeps the slope that would be lost in 1 - sigmoid.
  const Tensor negative = logits < 0, mirrored = where(negative, logits, -logits);
  const Tensor if_positive = weighted(target, options.pos_weight), if_negative = 1 - target;
  const Tensor doubt =
      options.pos_weight.defined() ? softplus(mirrored) * (if_positive + if_negative) : softplus(mirrored);
  const Tensor losses = doubt - chain(mirrored, where(negative, if_positive, if_negative));
  return reduce_losses(weighted(losses, options.weight), options.reduction);
}

}  // namespace xtape
