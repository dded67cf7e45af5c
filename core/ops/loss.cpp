#include <bit>

#include "apply.hpp"
#include "averaging.hpp"

// Losses of prediction - target. A fused loss makes its gradient in the same pass as its value.
namespace xtape {
namespace {

template <class T>
Tensor fused_error(const char* name, AnyFormula formula, const Tensor& prediction, const Tensor& target,
                   double divisor) {
  // Pieces stay in L1. Their number is a power of two, so that threads get the rows that they made.
  constexpr int64_t longest = 8192 / sizeof(T);
  const int64_t size = prediction.size(), pieces = std::bit_ceil<uint64_t>(divide_up(size, longest));
  const Tensor sums = empty({pieces}, dtype_of<T>),
               slopes = recording(prediction, target) ? empty(prediction.shape(), dtype_of<T>) : Tensor();
  const T share = 1 / static_cast<T>(divisor);
  const auto start_of = [=](int64_t piece) { return size / pieces * piece + std::min(piece, size % pieces); };
  share_each(pieces, cost::mean_error.of<T>(size), [&](int64_t piece) {
    const int64_t first = start_of(piece), count = start_of(piece + 1) - first;
    alignas(64) T errors[longest];
    T* const slope = slopes.defined() ? raw<T>(slopes) + first : nullptr;
    zip_run<T>(kernels::Zip::subtract, count, errors, {raw<T>(prediction) + first}, {raw<T>(target) + first});
    float_loops<T>().map[formula.position](formula.object, count, errors, errors, slope);
    loops<T>().reduce_rows(kernels::Reduce::sum, 1, count, {errors}, raw<T>(sums) + piece);
    if (slope) zip_run<T>(kernels::Zip::multiply, count, slope, {slope}, {&share, 0, 0});
  });
  Tensor out = empty({}, dtype_of<T>);
  reduce(kernels::Reduce::sum, 1, pieces, 1, raw<const T>(sums), raw<T>(out));
  *raw<T>(out) /= static_cast<T>(divisor);
  record(name, out, saved(slopes), wrt(prediction, scaled_by),
         wrt(target, [](auto& g, auto& slopes) { return chain(-g, slopes); }));
  return out;
}

template <class Formula>
Tensor error_loss(const char* name, const Formula& formula, const Tensor& prediction, const Tensor& target,
                  Reduction reduction) {
  check_pair(name, prediction, target);
  if (prefer_definition() || prediction.size() == 0 || reduction == Reduction::none) {
    return reduce_losses(apply(formula, prediction - target, name), reduction);
  }
  const Averaging averaging(reduction, prediction.shape(), prediction.size());
  return averaging.declared(with_float(prediction.dtype(), [&]<class T>(T) {
    return fused_error<T>(name, AnyFormula(formula), prediction, target, averaging.divisor());
  }));
}

}  // namespace

Tensor detail::squared_error(const Tensor& prediction, const Tensor& target, const LossOptions& options) {
  return error_loss("mse_loss", formulas::Square(), prediction, target, options.reduction);
}

Tensor detail::absolute_error(const Tensor& prediction, const Tensor& target, const LossOptions& options) {
  return error_loss("l1_loss", formulas::Abs(), prediction, target, options.reduction);
}

Tensor detail::huber_error(const Tensor& prediction, const Tensor& target, const HuberOptions& options) {
  require(options.delta > 0, "huber_loss", "delta must be positive, got {}", options.delta);
  return error_loss("huber_loss", formulas::Huber{options.delta}, prediction, target, options.reduction);
}

Tensor detail::pinball_error(const Tensor& prediction, const Tensor& target, const QuantileOptions& options) {
  const double q = options.quantile;
  check_pair("quantile_loss", prediction, target);
  require(q >= 0 && q <= 1, "quantile_loss", "the quantile must be from 0 to 1, got {}", q);
  const Tensor error = target - prediction;
  return reduce_losses(maximum(q * error, (q - 1) * error), options.reduction);
}

}  // namespace xtape
