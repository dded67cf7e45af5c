#include <xtape/loss.hpp>

#include <bit>
#include <numeric>

#include "apply.hpp"
#include "loops/fold.hpp"

// A fused loss makes its gradient in the same pass as its value.
namespace xtape {
namespace {

void check_pair(const char* name, const Tensor& prediction, const Tensor& target) {
  require_float(name, prediction);
  require_same_dtype(name, prediction, target);
  require(prediction.shape() == target.shape(), name,
          "the prediction is {} but the target is {}; a loss never broadcasts, so reshape one",
          prediction.shape(), target.shape());
}

/// A loss is nearly always where the way back starts, and then its gradient is ready as it is.
Tensor scaled_by(const Tensor& g, const Tensor& slopes) { return g.item() == 1 ? slopes : chain(g, slopes); }

template <class T>
Tensor fused_mean_error(const char* name, AnyFormula formula, const Tensor& prediction,
                        const Tensor& target) {
  // Pieces stay in L1. Their number is a power of two, so that threads get the rows that they made.
  constexpr int64_t longest = 8192 / sizeof(T);
  const int64_t size = prediction.size(), pieces = std::bit_ceil<uint64_t>(divide_up(size, longest));
  const Tensor sums = empty({pieces}, dtype_of<T>),
               slopes = recording(prediction, target) ? empty(prediction.shape(), dtype_of<T>) : Tensor();
  const T share = T(1) / size;
  const auto start_of = [=](int64_t piece) { return size / pieces * piece + std::min(piece, size % pieces); };
  parallel_each(pieces, cost::mean_error.of<T>(size), [&](int64_t piece) {
    const int64_t first = start_of(piece), count = start_of(piece + 1) - first;
    alignas(64) T errors[longest];
    T* const slope = slopes.defined() ? raw<T>(slopes) + first : nullptr;
    zip_run<T>(kernels::Zip::subtract, count, errors, {raw<T>(prediction) + first}, {raw<T>(target) + first});
    float_loops<T>().map[formula.position](formula.object, count, errors, errors, slope);
    loops<T>().fold_rows(kernels::Fold::sum, 1, count, {errors}, raw<T>(sums) + piece);
    if (slope) zip_run<T>(kernels::Zip::multiply, count, slope, {slope}, {&share, 0, 0});
  });
  Tensor out = empty({}, dtype_of<T>);
  fold(kernels::Fold::sum, 1, pieces, 1, raw<const T>(sums), raw<T>(out));
  *raw<T>(out) /= size;
  record(name, out, saved(slopes), wrt(prediction, scaled_by),
         wrt(target, [](auto& g, auto& slopes) { return chain(-g, slopes); }));
  return out;
}

/// The mean of a formula of prediction - target.
template <class Formula>
Tensor mean_error(const char* name, const Formula& formula, const Tensor& prediction, const Tensor& target) {
  check_pair(name, prediction, target);
  if (prefer_definition() || prediction.size() == 0)
    return mean_over(prediction.size(), mean(apply(formula, prediction - target, name)));
  return with_float(prediction.dtype(), [&]<class T>(T) {
    return mean_over(prediction.size(), fused_mean_error<T>(name, AnyFormula(formula), prediction, target));
  });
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
  return mean_over(count.item(), (0 - loss) / where(count, count, 1));
}

template <class T>
Tensor fused_entropy(const Tensor& logits, const Targets& targets) {
  const int64_t rows = rows_of(logits), classes = logits.shape().back();
  const int64_t *const labels = raw<int64_t>(targets.classes), *const counted = raw<int64_t>(targets.counted);
  const double weight = std::accumulate(counted, counted + rows, int64_t{0}), count = std::max(weight, 1.0);
  const T share = 1 / count;
  const Tensor slopes = empty(logits.shape(), dtype_of<T>), log_sums = empty({rows, 2}, dtype_of<T>),
               losses = empty({rows}, DType::float64);
  parallel_for(rows, softmax_nanoseconds(logits), [&](int64_t begin, int64_t end) {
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
  return mean_over(weight, out);
}

}  // namespace

Tensor mse_loss(const Tensor& prediction, const Tensor& target) {
  return mean_error("mse_loss", formulas::Square(), prediction, target);
}

Tensor l1_loss(const Tensor& prediction, const Tensor& target) {
  return mean_error("l1_loss", formulas::Abs(), prediction, target);
}

Tensor HuberLoss::operator()(const Tensor& prediction, const Tensor& target, double delta) const {
  require(delta > 0, "huber_loss", "delta must be positive, got {}", delta);
  return mean_error("huber_loss", formulas::Huber{delta}, prediction, target);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target) {
  check_pair("binary_cross_entropy_with_logits", logits, target);
  return mean_over(logits.size(), mean((1 - target) * logits + softplus(-logits)));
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
