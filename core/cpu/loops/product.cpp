#include <cmath>

#include <xtape/detail/internals.hpp>
#include <xtape/detail/platform.hpp>
#include <xtape/detail/sharing.hpp>

#include "costs.hpp"
#include "loops.hpp"
#include "product_grid.hpp"

namespace xtape {

void* product_scratch() {
  struct alignas(64) Scratch {
    std::byte bytes[kernels::product_scratch_bytes];
  };
  return OfThisThread<Scratch>::get().bytes;
}

namespace {

/// The kernel packs a transposed or rounded a again for each block of b, unless it is packed already.
template <class T>
bool is_worth_packing_a(kernels::Operands operands, const kernels::Product<T>& p) {
  // A smaller a is in L1 each time, and the copy of a larger one would not stay in any cache.
  constexpr int64_t least_bytes = 32 << 10, most_bytes = 16 << 20;
  const int64_t bytes = p.m * p.k * sizeof(T);
  return (operands != kernels::Operands::exact || p.a.column_stride != 1) && p.n > kernels::block_width &&
         p.m > kernels::thin_product && bytes > least_bytes && bytes <= most_bytes;
}

/// Packs all of a into the result, and points the product there.
template <class T>
Tensor pack_a(kernels::Operands operands, kernels::Product<T>& p) {
  // A spare cache line after each row keeps the rows from falling on the same few cache sets.
  constexpr int64_t line = 64 / sizeof(T);
  Tensor room = empty({p.m, (divide_up(kernels::packed_depth(operands, p.k), line) + 1) * line}, dtype_of<T>);
  const kernels::Matrix<T> packed{raw<T>(room), room.shape()[1]};
  share_ranges(divide_up(p.m, line), cost::transpose.of<T>(p.m * p.k), [&](int64_t begin, int64_t end) {
    const int64_t first = begin * line, rows = std::min(end * line, p.m) - first;
    float_loops<T>().pack_rows(operands, rows, p.k, p.a.from(first), packed.from(first));
  });
  p.a = packed, p.a_is_packed = true;
  return room;
}

template <class T>
void multiply_in_strips(kernels::Operands operands, const kernels::Product<T>& given) {
  const auto run = [operands](const kernels::Product<T>& part) {
    float_loops<T>().product(operands, part, static_cast<T*>(product_scratch()));
  };
  const double nanoseconds = discounted_for_weights(cost::product<T>(given.m, given.n, given.k));
  if (!is_worth_sharing(nanoseconds)) return run(given);

  kernels::Product<T> p = given;
  // A weight's gradient is first cut as its update will be, by rows.
  const bool weight_gradient = p.a.row_stride == 1 && p.m >= 96;
  const Tensor packed = is_worth_packing_a(operands, p) ? pack_a(operands, p) : Tensor();
  const ProductGrid<T> grid(p, parts_for(nanoseconds), weight_gradient);
  share_ranges(grid.strips(), nanoseconds,
               [&](int64_t begin, int64_t end) { grid.each_part(begin, end, run); });
}

/// Two halves of the sum, so that each thread reads only those rows of b that it updates.
template <class T>
void multiply_in_halves(kernels::Operands operands, const kernels::Product<T>& p) {
  const int64_t half = p.k / 2;
  const Tensor room = empty({p.m, p.n}, dtype_of<T>);
  const kernels::Matrix<T> second{raw<T>(room), p.n};
  share_each(2, HUGE_VAL, [&](int64_t part) {
    if (part == 0)
      return multiply_in_strips<T>(operands, {p.m, p.n, half, p.a, p.b, p.c, p.bias, p.accumulate});
    multiply_in_strips<T>(operands, {p.m, p.n, p.k - half, p.a.from(0, half), p.b.from(half), second});
  });
  zip_block<T>(kernels::Zip::add, p.m, p.n, p.c, p.c, second);
}

}  // namespace

// Strassen's method would be faster on the largest products, and is left out because it loses digits.
template <class T>
void multiply(const kernels::Product<T>& p, Precision precision) {
  if (p.m == 0 || p.n == 0) return;
  const StandardFloatMode standard;
  if (p.n == 1 && p.m > 1 && p.a.column_stride != 1 && p.c.row_stride == 1 && !p.bias) {
    // As one row rather than one column, the result fills the SIMD lanes.
    return multiply<T>(
        {1, p.m, p.k, p.b.transposed(), p.a.transposed(), {p.c.data, p.m}, nullptr, p.accumulate}, precision);
  }
  const bool few_rows_large_weight = p.a.column_stride == 1 && p.b.column_stride == 1 && p.k >= 8 * p.m &&
                                     p.k >= 128 && p.k * p.n >= 128 * 1024;
  (few_rows_large_weight ? multiply_in_halves<T> : multiply_in_strips<T>)(operands_for<T>(precision), p);
}

template void multiply(const kernels::Product<float>&, Precision);
template void multiply(const kernels::Product<double>&, Precision);

Tensor as_operand(const Tensor& x) {
  if (x.dtype() != DType::float32 || product_precision() == Precision::float32) return x;
  Tensor rounded = empty(x.shape(), x.dtype());
  share_runs(x.size(), cost::arithmetic.of<float>(1), [&](int64_t first, int64_t count) {
    kernel_table().round_to_bfloat16(count, raw<float>(x) + first, raw<float>(rounded) + first);
  });
  return rounded;
}

}  // namespace xtape
