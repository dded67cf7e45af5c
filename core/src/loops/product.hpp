#pragma once

#include "kernels/table.hpp"

namespace xtape {

/// Runs a matrix product, on as many threads as it is worth.
template <class T>
void multiply(const kernels::Product<T>& product);

/// This thread's own `kernels::product_scratch_bytes`.
void* product_scratch();

}  // namespace xtape
