#include "objective.hpp"

#include <cmath>
#include <numeric>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>

namespace xtape {
namespace {

// Eval mode for a scope. Afterwards each module has its own mode back, such as a norm that is kept frozen.
class EvalMode {
 public:
  explicit EvalMode(Module& root) : modes_{{&root, root.training()}} {
    for (const auto& [name, module] : Members::of(root).modules)
      modes_.emplace_back(module, module->training());
    root.eval();
  }
  ~EvalMode() {
    for (const auto& [module, training] : modes_)
      if (module->training() != training) module->train(training);
  }

 private:
  std::vector<std::pair<Module*, bool>> modes_;  // parents first
};

}  // namespace

void require_finite(const State& tensors) {
  for (const auto& [name, tensor] : tensors)
    if (tensor.dtype() != DType::int64 && !all_finite(tensor))
      throw Error(ErrorCode::numeric, "there is a NaN or an infinity in " + name);
}

std::pair<Tensor, double> Objective::loss_and_count(const Batch& batch) const {
  const Scored scored(module_(batch.x, {.lengths = batch.lengths}), batch);
  return {loss_(scored.output, scored.target), scored.count()};
}

RunningMean Objective::differentiate(const Batch& batch, TapeOptions options) const {
  if (!batch.x.defined()) return {};
  Tape tape(options);
  const auto [loss, count] = loss_and_count(batch);
  tape.backward(loss);
  return RunningMean::of(loss.item(), count);
}

RunningMean Objective::validate(const Dataset& data, int64_t batch, const Peers& peers) const {
  const EvalMode eval(module_);
  const NoGrad no_grad;
  RunningMean mean;
  batch = std::min(batch, data.rows());
  for (int64_t start = peers.rank() * batch; start < data.rows(); start += peers.count() * batch) {
    std::vector<int64_t> rows(std::min(batch, data.rows() - start));
    std::iota(rows.begin(), rows.end(), start);
    const Batch examples = data.gather(rows);
    const auto [loss, count] = loss_and_count(examples);
    mean.add(RunningMean::of(loss.item(), count));
    if (std::isfinite(mean.total)) continue;
    require_finite(examples);
    throw Error(ErrorCode::numeric, "the validation loss is not finite");
  }
  return mean;
}

void Objective::require_finite(const Batch& batch) const {
  if (!batch.x.defined()) return;
  xtape::require_finite({{"the batch's inputs", batch.x}, {"the batch's targets", batch.y}});
  for (const auto& [name, parameter] : module_.named_parameters())
    xtape::require_finite({{"the parameter " + name, parameter}});
  differentiate(batch, {.check_finite = true});
}

}  // namespace xtape
