#include <xtape/folds.hpp>

#include <xtape/arrays.hpp>
#include <xtape/check.hpp>

namespace xtape {
namespace {

/// The members' outputs end to end, and the row of the batch that each is for.
struct Answers {
  Tensor outputs;
  std::vector<int64_t> rows;
};

Answers ask_members(const Ensemble& ensemble, const Batch& batch, bool own_fold) {
  require(ensemble.size() > 1, "cross_validation", "expected two members or more, got {}", ensemble.size());
  const Tensor& groups = batch["group"];
  require(groups.dtype() == DType::int64 && groups.shape() == Shape{batch["x"].shape()[0]},
          "cross_validation", "expected an int64 \"group\" for each row of {}, got {} {}", batch.x.shape(),
          groups.dtype(), groups.shape());
  const Tensor folds = remainder(groups, ensemble.size());
  const std::span fold_of(folds.data<int64_t>(), folds.size());
  std::vector<Tensor> outputs;
  std::vector<int64_t> rows;
  for (int64_t member = 0; member < ensemble.size(); ++member) {
    const size_t first = rows.size();
    for (int64_t row = 0; row < folds.size(); ++row)
      if ((fold_of[row] == member) == own_fold) rows.push_back(row);
    if (rows.size() == first) continue;
    const Batch part = Batch{.x = batch.x, .lengths = batch.lengths}.take(std::span(rows).subspan(first));
    outputs.push_back(ensemble[member](part.x, {.lengths = part.lengths}));
  }
  return {concat(outputs), std::move(rows)};
}

}  // namespace

Tensor out_of_fold(const Ensemble& ensemble, const Batch& batch) {
  const auto [outputs, rows] = ask_members(ensemble, batch, true);
  return outputs[argsort(Tensor(rows, {rows.size()}))];
}

Objective cross_validation_of_batches(const Ensemble& ensemble, BatchedLoss loss) {
  return [&ensemble, loss = std::move(loss)](const Batch& batch) {
    const auto [outputs, rows] = ask_members(ensemble, batch, !ensemble.training());
    return loss(outputs, batch.take(rows));
  };
}

Objective cross_validation(const Ensemble& ensemble, const Loss& loss) {
  return cross_validation_of_batches(ensemble, [loss](const Tensor& outputs, const Batch& batch) {
    const Scored scored(outputs, batch);
    return loss(scored.output, scored.target);
  });
}

}  // namespace xtape
