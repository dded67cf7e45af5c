#pragma once

#include "kernels/table.hpp"

namespace xtape {

/// Runs a matrix product, on as many threads as it is worth.
template <class T>
void multiply(const kernels::Product<T>& product);

/// This thread's own `kernels::product_scratch_bytes`.
void* product_scratch();

/// About how long so many multiply-adds take on one core.
template <class T>
double product_nanoseconds(double multiply_adds) {
  return multiply_adds * sizeof(T) / 160;
}

}  // namespace xtape
