#include <xtape/check.hpp>
#include <xtape/detail/scoring.hpp>

#include "rows.hpp"

namespace xtape::recipes {

Tensor Criterion::weights_of(const Batch& batch) const {
  Tensor of_rows = batch.others.contains("weight") ? batch["weight"] : Tensor();
  if (!class_weights.defined()) return of_rows;
  return of_rows.defined() ? of_rows * class_weights[batch.y] : class_weights[batch.y];
}

Tensor Criterion::operator()(const Tensor& outputs, const Batch& batch) const {
  const Tensor weights = weights_of(batch);
  if (!weights.defined()) {
    const Scored scored(outputs, batch);
    return named.loss(scored.output, scored.target);
  }
  const Tensor of_rows = mean(reshape(named.each(outputs, batch.y), {weights.size(), -1}), 1);
  const double total = sum(weights).item();
  return mean_over(total, sum(of_rows * weights.to(of_rows.dtype())) / total);
}

Tensor balancing_weights(const Dataset& examples, int64_t classes, DType dtype) {
  Tensor totals = zeros({classes}, DType::float64);
  for_each_batch(examples, gathered_at_once, [&](const Batch& batch) {
    require(batch.y.rank() == 1 && amin(batch.y).item() >= 0, "--balance",
            "it needs one class for each example");
    const Tensor weights = batch.others.contains("weight") ? batch["weight"] : ones(batch.y.shape());
    totals = index_add(totals, 0, batch.y, weights.to(DType::float64));
  });
  return where(totals > 0, mean(totals) / totals, 1).to(dtype);
}

}  // namespace xtape::recipes
