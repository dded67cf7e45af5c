#include "product.hpp"

#include <cmath>

#include "costs.hpp"
#include "dispatch.hpp"
#include "internals.hpp"
#include "lifetime.hpp"
#include "map.hpp"
#include "parallel.hpp"

namespace xtape {

void* product_scratch() {
  struct alignas(64) Scratch {
    std::byte bytes[kernels::product_scratch_bytes];
  };
  return OfThisThread<Scratch>::get().bytes;
}

namespace {

/// The part of a product that makes `count` rows of c, or columns, from `first` on.
template <class T>
kernels::Product<T> part_of(kernels::Product<T> p, bool rows, int64_t first, int64_t count) {
  if (rows) return {count, p.n, p.k, p.a.from(first), p.b, p.c.from(first), p.bias, p.accumulate};
  return {
      p.m,         count, p.k, p.a, p.b.from(0, first), p.c.from(0, first), p.bias ? p.bias + first : nullptr,
      p.accumulate};
}

template <class T>
void multiply_in_strips(const kernels::Product<T>& p) {
  // Each element's sum runs in the same order wherever c is cut, as long as no part is thin. Cutting the
  // longer side repeats the least packing, but a weight's gradient is cut as its update will be, by rows.
  const bool weight_gradient = p.a.row_stride == 1 && p.m >= 96;
  const bool by_rows = p.m >= p.n || weight_gradient;
  const int64_t length = by_rows ? p.m : p.n, unit = by_rows ? 4 : 16;
  static_assert(kernels::thin_product < 4);
  const int64_t units = std::max<int64_t>((length + (by_rows ? 0 : unit / 2)) / unit, 1);
  parallel_for(units, discounted_for_weights(cost::product<T>(p.m, p.n, p.k)),
               [&](int64_t begin, int64_t end) {
                 const int64_t first = begin * unit, last = end == units ? length : end * unit;
                 float_loops<T>().product(part_of(p, by_rows, first, last - first),
                                          static_cast<T*>(product_scratch()));
               });
}

/// Two halves of the sum, so that each thread reads only those rows of b that it updates.
template <class T>
void multiply_in_halves(const kernels::Product<T>& p) {
  const StandardFloatMode standard;
  const int64_t half = p.k / 2;
  const Tensor room = empty({p.m, p.n}, dtype_of<T>);
  const kernels::Matrix<T> second{raw<T>(room), p.n};
  parallel_each(2, HUGE_VAL, [&](int64_t part) {
    if (part == 0) return multiply_in_strips<T>({p.m, p.n, half, p.a, p.b, p.c, p.bias, p.accumulate});
    multiply_in_strips<T>({p.m, p.n, p.k - half, p.a.from(0, half), p.b.from(half), second});
  });
  zip_block<T>(kernels::Zip::add, p.m, p.n, p.c, p.c, second);
}

}  // namespace

// Strassen's method would be faster on the largest products, and is left out because it loses digits.
template <class T>
void multiply(const kernels::Product<T>& p) {
  if (p.m == 0 || p.n == 0) return;
  if (p.n == 1 && p.m > 1 && p.a.column_stride != 1 && p.c.row_stride == 1 && !p.bias) {
    // As one row rather than one column, the result fills the SIMD lanes.
    return multiply<T>(
        {1, p.m, p.k, p.b.transposed(), p.a.transposed(), {p.c.data, p.m}, nullptr, p.accumulate});
  }
  const bool few_rows_large_weight = p.a.column_stride == 1 && p.b.column_stride == 1 && p.k >= 8 * p.m &&
                                     p.k >= 128 && p.k * p.n >= 128 * 1024;
  few_rows_large_weight ? multiply_in_halves(p) : multiply_in_strips(p);
}

template void multiply(const kernels::Product<float>&);
template void multiply(const kernels::Product<double>&);

}  // namespace xtape
