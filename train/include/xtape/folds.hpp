// Training an ensemble's members in step, each without one fold of the rows.
#pragma once

#include <xtape/ensemble.hpp>
#include <xtape/fit.hpp>

// A batch's int64 tensor "group" numbers its rows, and group g is in fold g % members. So give rows that must
// not vouch for each other, such as one patient's, the same number.
namespace xtape {

/// A loss that may read the whole batch, such as its weights.
using BatchedLoss = std::function<Tensor(const Tensor& outputs, const Batch& batch)>;

/// Each row's outputs from the one member that does not train on it.
Tensor out_of_fold(const Ensemble& ensemble, const Batch& batch);

/// For `fit`. In train mode it is the loss of every member on the rows outside its fold, and in eval mode the
/// loss `out_of_fold`: so the training data can be the validation data too.
Objective cross_validation(const Ensemble& ensemble, const Loss& loss);
Objective cross_validation_of_batches(const Ensemble& ensemble, BatchedLoss loss);

}  // namespace xtape
