#pragma once

#include "kernels/table.hpp"

namespace xtape {

/// Runs a matrix product, on as many threads as it is worth.
template <class T>
void multiply(const kernels::Product<T>& product);

/// Runs it on OpenBLAS if it is large and OpenBLAS has kernels for this processor; else returns false.
template <class T>
bool multiply_with_blas(const kernels::Product<T>& product);

/// The part of a product that makes `count` rows of c, or columns, from `first` on.
template <class T>
kernels::Product<T> part_of(kernels::Product<T> p, bool rows, int64_t first, int64_t count) {
  if (rows) return {count, p.n, p.k, p.a.from(first), p.b, p.c.from(first), p.bias, p.accumulate};
  return {
      p.m,         count, p.k, p.a, p.b.from(0, first), p.c.from(0, first), p.bias ? p.bias + first : nullptr,
      p.accumulate};
}

/// This thread's own `kernels::product_scratch_bytes`.
void* product_scratch();

/// About how long so many multiply-adds take on one core.
template <class T>
double product_nanoseconds(double multiply_adds) {
  return multiply_adds * sizeof(T) / 160;
}

}  // namespace xtape
