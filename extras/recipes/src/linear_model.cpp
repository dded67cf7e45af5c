#include <xtape/arrays.hpp>
#include <xtape/basic_layers.hpp>
#include <xtape/lbfgs.hpp>
#include <xtape/loss.hpp>
#include <xtape/random.hpp>

#include "rows.hpp"

namespace xtape::recipes {
namespace {

/// The models of all folds as one problem, so that one product serves them all.
class FoldedRegression {
 public:
  FoldedRegression(const Batch& rows, int64_t outputs, int64_t folds, Toward toward)
      : toward_(toward),
        shape_{rows.x.shape()[0], folds, outputs},
        centre_(mean(rows.x.to(DType::float64), 0) * (toward == Toward::zero ? 0 : 1)),
        x_(rows.x.to(DType::float64) - centre_),
        y_(rows.y.rank() == 1 ? broadcast_to(unsqueeze(rows.y, 1), {shape_[0], folds})
                              : unsqueeze(rows.y.to(DType::float64), 1)),
        weight_(parameter(zeros({folds * outputs, centre_.size()}, DType::float64))),
        bias_(parameter(zeros({folds * outputs}, DType::float64))) {
    const Tensor given = rows.others.contains("weight") ? rows["weight"] : ones({shape_[0]});
    const Tensor weights = unsqueeze((given / mean(given)).to(DType::float64), 1);
    held_out_ = weights * one_hot(remainder(rows["group"], folds), folds, DType::float64);
    trained_on_ = weights - held_out_;
  }

  /// Goes on from the last fit, and returns each fold's loss on its own rows.
  Tensor fit(double penalty, int64_t iterations) {
    LBFGS({weight_, bias_}, {.max_iterations = iterations, .history = 10, .gradient_tolerance = 1e-6})
        .minimize([&] {
          const Tensor penalties = penalty * sum(weight_ * weight_) +
                                   (toward_ == Toward::zero ? penalty : least_penalty()) * sum(bias_ * bias_);
          return (sum(losses() * trained_on_) + penalties / 2) / shape_[0];
        });
    return sum(losses() * held_out_, 0);
  }

  /// Classes that a few rows keep apart, or that a fold lacks, would draw the weights out for ever.
  double least_penalty() const { return y_.dtype() == DType::int64 ? 0.1 : 1e-4; }

  void copy_to(Linear& model, int64_t fold) const {
    const Tensor weight = chunk(weight_, shape_[1])[fold], bias = chunk(bias_, shape_[1])[fold];
    model.weight.assign(weight.to(model.weight.dtype()));
    model.bias.assign((bias - matmul(weight, centre_)).to(model.bias.dtype()));
  }

 private:
  /// [rows, folds]
  Tensor losses() const {
    const Tensor outputs = reshape(linear(x_, weight_, bias_), shape_);
    if (y_.dtype() == DType::int64) return cross_entropy(outputs, y_, {.reduction = Reduction::none});
    const Tensor errors = outputs - y_;
    return sum(errors * errors, -1) / 2;
  }

  Toward toward_;
  Shape shape_;  // [rows, folds, outputs]
  Tensor centre_, x_, y_, weight_, bias_;
  Tensor held_out_, trained_on_;  // [rows, folds]: a row's weight in one, and 0 in the other
};

}  // namespace

Ensemble fit_linear(const Batch& rows, int64_t outputs, int64_t folds, Toward toward) {
  // The work of one pass is in multiply-adds, and an output's loss costs about thirty. A linear model needs
  // few rows, and a small problem can afford to converge.
  constexpr int64_t most_weights = 500'000, loss_work = 30, pass_work = 5'000'000, ample_rows = 2000;
  constexpr double penalty_step = 3, least_gain = 1e-3;
  const int64_t row_work = folds * outputs * (rows.x.shape()[1] + loss_work);
  if (row_work > most_weights) return {};
  const Batch used = sample_of(examples_in(rows), std::max(pass_work / row_work, ample_rows));
  const int64_t count = used.x.shape()[0];
  const int64_t iterations = std::clamp<int64_t>(10 * pass_work / (count * row_work), 10, 60);

  FoldedRegression regression(used, outputs, folds, toward);
  const KeepGenerator callers;
  Ensemble best(folds, [&] { return Linear(rows.x.shape()[1], outputs); });
  best.to(rows.x.dtype());
  std::vector<double> least_losses(folds, HUGE_VAL);
  // Far above the right penalty the loss hardly moves, so the search gives up only well below its start.
  double penalty = 10.0 * count;
  for (int idle = 0; penalty > regression.least_penalty() && (idle < 2 || penalty > count / 30.0);
       penalty /= penalty_step) {
    const Tensor own = regression.fit(penalty, iterations), of_others = sum(own) - own;
    ++idle;
    for (int64_t fold = 0; fold < folds; ++fold) {
      const double loss = of_others[fold].item();
      if (loss < (1 - least_gain) * least_losses[fold]) idle = 0;
      if (loss > least_losses[fold]) continue;
      least_losses[fold] = loss;
      regression.copy_to(static_cast<Linear&>(best[fold]), fold);
    }
  }
  return best;
}

}  // namespace xtape::recipes
