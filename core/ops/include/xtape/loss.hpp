#pragma once

#include <xtape/ops.hpp>
#include <xtape/pool.hpp>

// A loss is a mean unless its `.reduction` says otherwise, and never broadcasts. Each is a function object,
// so that it has options and can still be passed wherever a function of two tensors is expected.
namespace xtape {

/// `none` keeps each element's loss, or each row's where the last axis holds classes. `batchmean` divides the
/// sum by the length of the first axis.
enum class Reduction { mean, sum, none, batchmean };

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

struct HuberOptions {
  double delta = 1;
  Reduction reduction = Reduction::mean;
};

struct QuantileOptions {
  double quantile = 0.5;
  Reduction reduction = Reduction::mean;
};

struct BinaryCrossEntropyOptions {
  /// Multiplies each element's loss. This and `pos_weight` broadcast to the logits.
  Tensor weight = {};
  /// Multiplies the loss of the positive targets.
  Tensor pos_weight = {};
  Reduction reduction = Reduction::mean;
};

struct CrossEntropyOptions {
  /// One weight for each class.
  Tensor weight = {};
  int64_t ignore_index = -100;
  double label_smoothing = 0;
  Reduction reduction = Reduction::mean;
};

struct NllOptions {
  /// One weight for each class.
  Tensor weight = {};
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
};

struct KlDivOptions {
  /// Whether the target holds logarithms too.
  bool log_target = false;
  Reduction reduction = Reduction::mean;
};

struct GaussianNllOptions {
  /// Adds the constant log √(2π).
  bool full = false;
  /// A smaller variance counts as this one.
  double eps = 1e-6;
  Reduction reduction = Reduction::mean;
};

namespace detail {

template <class Options>
struct LossFunction {
  Tensor operator()(const Tensor& prediction, const Tensor& target, const Options& options = {}) const {
    return function(prediction, target, options);
  }
  Tensor (*function)(const Tensor&, const Tensor&, const Options&);
};

/// A loss whose one number may also come as its third argument.
template <class Options, double Options::*number>
struct LossWithNumber : LossFunction<Options> {
  using LossFunction<Options>::operator();
  Tensor operator()(const Tensor& prediction, const Tensor& target, double value,
                    LossOptions rest = {}) const {
    Options options{.reduction = rest.reduction};
    options.*number = value;
    return (*this)(prediction, target, options);
  }
};

Tensor squared_error(const Tensor&, const Tensor&, const LossOptions&);
Tensor absolute_error(const Tensor&, const Tensor&, const LossOptions&);
Tensor huber_error(const Tensor&, const Tensor&, const HuberOptions&);
Tensor pinball_error(const Tensor&, const Tensor&, const QuantileOptions&);
Tensor binary_entropy(const Tensor&, const Tensor&, const BinaryCrossEntropyOptions&);
Tensor class_entropy(const Tensor&, const Tensor&, const CrossEntropyOptions&);
Tensor class_likelihood(const Tensor&, const Tensor&, const NllOptions&);
Tensor relative_entropy(const Tensor&, const Tensor&, const KlDivOptions&);

}  // namespace detail

inline constexpr detail::LossFunction<LossOptions> mse_loss{detail::squared_error};
inline constexpr detail::LossFunction<LossOptions> l1_loss{detail::absolute_error};
/// `huber_loss(prediction, target, delta)`, or with options.
inline constexpr detail::LossWithNumber<HuberOptions, &HuberOptions::delta> huber_loss{{detail::huber_error}};
/// `quantile_loss(prediction, target, q)` is least where a share q of the targets is below the prediction.
inline constexpr detail::LossWithNumber<QuantileOptions, &QuantileOptions::quantile> quantile_loss{
    {detail::pinball_error}};

inline constexpr detail::LossFunction<BinaryCrossEntropyOptions> binary_cross_entropy_with_logits{
    detail::binary_entropy};
/// Logits [..., C], and int64 classes [...] or probabilities [..., C]. With every target ignored the loss is
/// 0.
inline constexpr detail::LossFunction<CrossEntropyOptions> cross_entropy{detail::class_entropy};
/// Logarithms of probabilities [..., C], and int64 classes [...].
inline constexpr detail::LossFunction<NllOptions> nll_loss{detail::class_likelihood};
/// Logarithms of probabilities, and probabilities. The divergence for each example is `Reduction::batchmean`.
inline constexpr detail::LossFunction<KlDivOptions> kl_div{detail::relative_entropy};

/// The variance is one number, or one for each element, or one for each row along the last axis.
Tensor gaussian_nll_loss(const Tensor& prediction, const Tensor& target, const Operand& variance,
                         const GaussianNllOptions& options = {});

/// Returns `loss`, and tells `fit` that it is a total divided by `weight`, so that batches add up to the
/// loss of the whole set. Every built-in loss does this, and a plain mean over the rows need not.
Tensor mean_over(double weight, Tensor loss);
/// The same for a total that was divided by nothing.
inline Tensor summed(Tensor loss) { return mean_over(0, std::move(loss)); }

/// While one lives, it collects what `mean_over` is told on this thread.
class LossTerms {
 public:
  struct Term {
    Tensor loss;
    double weight;
  };

  LossTerms();
  ~LossTerms();
  LossTerms(const LossTerms&) = delete;
  LossTerms& operator=(const LossTerms&) = delete;

  pool::Vector<Term> terms;

 private:
  LossTerms* outer_;
};

}  // namespace xtape
