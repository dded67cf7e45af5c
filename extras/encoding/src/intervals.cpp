// Intervals around predictions, from the errors that the model made on rows that it had not seen.
#include <algorithm>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/encoding.hpp>

namespace xtape {
namespace {

struct Miss {
  double predicted, error;
};

/// The value at a place among evenly spaced ones, which may lie between two.
template <class Values>
double value_at(const Values& sorted, double place) {
  place = std::clamp(place, 0.0, sorted.size() - 1.0);
  const auto below = static_cast<size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - below);
}

ErrorBand band_of(std::span<const Miss> misses) {
  constexpr int steps = 200;  // so that the ends of a 99% interval are among the quantiles
  std::vector<double> errors;
  for (const Miss& miss : misses) errors.push_back(miss.error);
  std::ranges::sort(errors);
  ErrorBand band{.until = misses.back().predicted};
  // A new error is as likely to fall in any of the n + 1 gaps that n errors leave.
  for (int step = 0; step <= steps; ++step)
    band.quantiles.push_back(value_at(errors, (errors.size() + 1.0) * step / steps - 1));
  return band;
}

/// Errors often grow with the prediction, so small and large predictions get bands of their own.
std::vector<ErrorBand> bands_of(std::vector<Miss> misses, size_t most_bands) {
  constexpr size_t ample_misses = 300;  // then a band's coverage is within about 2%
  std::ranges::sort(misses, {}, &Miss::predicted);
  const size_t count = std::clamp<size_t>(misses.size() / ample_misses, 1, most_bands);
  std::vector<ErrorBand> bands;
  for (size_t band = 0; band < count; ++band) {
    const size_t first = misses.size() * band / count, end = misses.size() * (band + 1) / count;
    bands.push_back(band_of(std::span(misses).subspan(first, end - first)));
  }
  return bands;
}

}  // namespace

void Encoding::learn_errors(const Tensor& outputs, const Tensor& y) {
  require(!classifies() && outputs.size() > 0 && outputs.shape() == y.shape(), "learn_errors",
          "expected a regression's outputs and targets of one shape, got {} and {}", outputs.shape(),
          y.shape());
  constexpr int64_t bands_in_all = 64, most_bands = 8;  // keep the model file small
  const Tensor predictions = decode(outputs), truths = decode_targets(y);
  const double *predicted = predictions.data<double>(), *truth = truths.data<double>();
  const int64_t width = outputs.shape().back();
  errors.clear();
  for (int64_t place = 0; place < width; ++place) {
    // In the target's scale, so that a float holds any error.
    const double scale = targets.empty() ? 1 : targets[place % targets.size()].scale;
    std::vector<Miss> misses;
    for (int64_t i = place; i < outputs.size(); i += width)
      misses.push_back({predicted[i], (truth[i] - predicted[i]) / scale});
    errors.push_back(bands_of(std::move(misses), std::clamp<int64_t>(bands_in_all / width, 1, most_bands)));
  }
}

Interval Encoding::interval(const Tensor& predictions, double coverage) const {
  require(coverage > 0 && coverage < 1, "interval", "expected a share above 0 and below 1, got {}", coverage);
  require(!classifies(), "interval", "the model predicts classes, and gives the probability of each");
  require(!errors.empty(), "interval",
          "the model has no record of its errors: train it again, with some rows held out");
  const Tensor centres = predictions.to(DType::float64);
  require(flat_labels || (centres.rank() > 0 && centres.shape().back() == std::ssize(errors)), "interval",
          "the model predicts {} values at once, and the predictions are {}", errors.size(), centres.shape());
  Interval bounds{centres.clone(), centres.clone()};
  double *low = bounds.low.mutable_data<double>(), *high = bounds.high.mutable_data<double>();
  const Feature plain;
  for (int64_t i = 0; i < centres.size(); ++i) {
    const size_t place = i % errors.size();
    const Feature& target = targets.empty() ? plain : targets[place % targets.size()];
    const auto band = std::find_if(errors[place].begin(), errors[place].end() - 1,
                                   [&](const ErrorBand& b) { return low[i] <= b.until; });
    const auto error_at = [&](double share) {
      return target.scale * value_at(band->quantiles, share * (band->quantiles.size() - 1.0));
    };
    low[i] += std::min(error_at((1 - coverage) / 2), 0.0);
    high[i] += std::max(error_at((1 + coverage) / 2), 0.0);
    if (target.non_negative && low[i] < 0) low[i] = 0;
  }
  return bounds;
}

}  // namespace xtape
