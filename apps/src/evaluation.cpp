#include "evaluation.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>

#include "console.hpp"

namespace xtape::cli {
namespace {

// One target's errors, and its own spread by Welford's method.
struct TargetErrors {
  double count = 0, mean = 0, spread = 0, squared = 0, absolute = 0;

  void add(double truth, double predicted) {
    const double from_mean = truth - mean;
    mean += from_mean / ++count;
    spread += from_mean * (truth - mean);
    squared += (predicted - truth) * (predicted - truth);
    absolute += std::abs(predicted - truth);
  }
};

class Scorer {
 public:
  Scorer(const Encoding& encoding, const Loss& loss) : encoding_(encoding), loss_(loss) {}

  void add(const Scored& batch) {
    pooled_.add(PooledLoss::of(loss_, batch));
    if (encoding_.classifies()) {
      add_classes(batch.target, argmax(batch.output, -1));
    } else {
      add_numbers(encoding_.decode(batch.target), encoding_.decode(batch.output));
    }
  }

  Evaluation finish(int64_t rows) {
    result_.metrics = {rows, pooled_.value(), {{"accuracy", correct_ / count_}}};
    if (encoding_.classifies()) return result_;
    double squared = 0, absolute = 0, r2 = 0;
    for (const TargetErrors& target : targets_) {
      squared += target.squared;
      absolute += target.absolute;
      r2 += target.spread > 0 ? 1 - target.squared / target.spread : NAN;
    }
    result_.metrics.scores = {{"rmse", std::sqrt(squared / count_)},
                              {"mae", absolute / count_},
                              {"r2", r2 / static_cast<double>(targets_.size())}};
    return result_;
  }

 private:
  void add_classes(const Tensor& truths, const Tensor& predictions) {
    const int64_t *truth = truths.data<int64_t>(), *predicted = predictions.data<int64_t>();
    for (int64_t i = 0; i < truths.size(); ++i) {
      if (truth[i] < 0) continue;
      ++count_;
      ++result_.confusion[{truth[i], predicted[i]}];
      if (truth[i] == predicted[i]) ++correct_;
    }
  }

  void add_numbers(const Tensor& truths, const Tensor& predictions) {
    const double *truth = truths.data<double>(), *predicted = predictions.data<double>();
    const int64_t width = encoding_.output.back();
    targets_.resize(width);
    count_ += static_cast<double>(truths.size());
    for (int64_t row = 0; row < truths.size(); row += width) {
      for (int64_t i = 0; i < width; ++i) targets_[i].add(truth[row + i], predicted[row + i]);
      if (seen_++ % stride_ == 0) keep_pair(truth[row], predicted[row]);
    }
  }

  void keep_pair(double truth, double predicted) {
    constexpr size_t most_pairs = 1200;
    auto& pairs = result_.pairs;
    if (std::isfinite(truth) && std::isfinite(predicted)) pairs.emplace_back(truth, predicted);
    if (pairs.size() < most_pairs) return;
    for (size_t i = 0; i < most_pairs / 2; ++i) pairs[i] = pairs[2 * i];
    pairs.resize(most_pairs / 2);
    stride_ *= 2;
  }

  const Encoding& encoding_;
  const Loss& loss_;
  Evaluation result_;
  PooledLoss pooled_;
  double count_ = 0, correct_ = 0;
  std::vector<TargetErrors> targets_;
  int64_t seen_ = 0, stride_ = 1;
};

template <class Predict>
Evaluation score_in_batches(const Judge& judge, const Dataset& examples, const Predict& predict) {
  const int64_t batch = judge.network.plan().inference_batch();
  Scorer scorer(judge.encoding, judge.loss);
  for (int64_t start = 0; start < examples.rows(); start += batch) {
    const Batch gathered = examples.gather(start, std::min(start + batch, examples.rows()));
    scorer.add(Scored(predict(gathered), gathered));
  }
  return scorer.finish(examples.rows());
}

}  // namespace

Evaluation Judge::evaluate(const Dataset& examples) const {
  return score_in_batches(*this, examples,
                          [&](const Batch& batch) { return network(batch.x, {.lengths = batch.lengths}); });
}

std::string Judge::compare_with_guess(const std::string& heading, const Metrics& metrics,
                                      const Dataset& examples) const {
  const auto guess = [&](const Batch& batch) { return encoding.guess(batch, network.dtype()); };
  const std::string ours = fmt::format("{} ({} rows):", heading, grouped(metrics.rows));
  const std::string theirs = fmt::format("Guessing {}:", encoding.guess_name());
  const size_t width = std::max(ours.size(), theirs.size());
  return fmt::format("{:{}}  {}\n{:{}}  {}\n", ours, width, metrics.line(), theirs, width,
                     score_in_batches(*this, examples, guess).metrics.line());
}

Json Metrics::json() const {
  Json all{{"rows", rows}, {"loss", loss}};
  for (const auto& [name, value] : scores) all[name] = value;
  return all;
}

std::string Metrics::line() const {
  std::string text = "loss " + rounded(loss);
  for (const auto& [name, value] : scores)  // adding 0 turns -0 into 0
    text += fmt::format("  {} {}", name, rounded(name == "r2" ? std::round(value * 1e4) / 1e4 + 0.0 : value));
  return text;
}

}  // namespace xtape::cli
