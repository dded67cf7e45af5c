#pragma once

#include <xtape/runtime.hpp>
#include <xtape/tensor.hpp>

#include "kernels/table.hpp"

namespace xtape {

/// Runs a matrix product, on as many threads as it is worth.
template <class T>
void multiply(const kernels::Product<T>& product, Precision precision = product_precision());

/// `x` itself or, if products round their operands, a rounded copy: for kernels that read theirs in place.
Tensor as_operand(const Tensor& x);

/// This thread's own `kernels::product_scratch_bytes`.
void* product_scratch();

}  // namespace xtape
