// What `Model::predict` does, in operations that a trace can follow.
#pragma once

#include <xtape/model.hpp>

namespace xtape::exporting {

/// From raw values to predictions. A table's or a series' columns are along the last axis, as float64: a
/// number, days since 1970 or a category's index, with NaN if missing and the count of categories for any
/// other.
Tensor infer(const Model& model, const Tensor& raw, const Context& context = {});

/// Zeros of the shape that `infer` takes, for a batch of one: int64 if they are ids, and otherwise of
/// `dtype`.
Tensor raw_example(const Encoding& encoding, DType dtype);

/// E_NUMERIC unless all of the module's weights are finite.
void require_finite_weights(const Module& module);

}  // namespace xtape::exporting
