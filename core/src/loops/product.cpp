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

/// A run of rows or of columns.
struct Span {
  int64_t first, count;
};

/// Part `number` of a length that is cut in whole units. The last part also takes what is left over.
Span part_of(int64_t length, int64_t unit, int64_t units, int64_t number, int64_t parts) {
  const int64_t first = units * number / parts * unit;
  return {first, (number + 1 == parts ? length : units * (number + 1) / parts * unit) - first};
}

/// Cuts c into a rectangle for each thread, and each of those into strips of columns that an idle thread may
/// take over. An element's sum runs in the same order wherever c is cut, as long as no part is thin, so this
/// may depend on the threads.
template <class T>
class Grid {
 public:
  Grid(const kernels::Product<T>& p, bool weight_gradient, int64_t threads)
      : p_(p),
        row_units_(std::max<int64_t>(p.m / row_unit, 1)),
        column_units_(std::max<int64_t>((p.n + column_unit / 2) / column_unit, 1)) {
    // A rectangle reads a row of a for each of its rows, and a column of b for each column, so square is
    // best.
    double least_read = HUGE_VAL;
    for (int64_t down = weight_gradient && threads > 1 ? 2 : 1; down <= threads; ++down) {
      if (threads % down != 0) continue;
      const int64_t bands = std::min(down, row_units_), across = std::min(threads / down, column_units_);
      const double read = 1.0 * p.m / bands + 1.0 * p.n / across;
      if (read <= least_read) least_read = read, bands_ = bands, across_ = across;
    }
    strips_each_ = std::max<int64_t>(column_units_ / across_ * column_unit / strip_columns, 1);
  }

  int64_t strips() const { return bands_ * across_ * strips_each_; }

  /// Calls `run(product)` on the products that make strips `begin` to `end`, joined where they are
  /// neighbours.
  template <class Run>
  void each_part(int64_t begin, int64_t end, Run run) const {
    for (int64_t rectangle = begin / strips_each_; rectangle * strips_each_ < end; ++rectangle) {
      const Span rows = part_of(p_.m, row_unit, row_units_, rectangle / across_, bands_),
                 columns = part_of(p_.n, column_unit, column_units_, rectangle % across_, across_);
      const int64_t from = std::max<int64_t>(begin - rectangle * strips_each_, 0),
                    to = end - rectangle * strips_each_;
      const int64_t first = columns.first + from * strip_columns,
                    last = columns.first + (to >= strips_each_ ? columns.count : to * strip_columns);
      run({rows.count, last - first, p_.k, p_.a.from(rows.first), p_.b.from(0, first),
           p_.c.from(rows.first, first), p_.bias ? p_.bias + first : nullptr, p_.accumulate, p_.a_is_packed});
    }
  }

 private:
  static constexpr int64_t row_unit = 4, column_unit = 16;
  static_assert(kernels::thin_product < row_unit);
  static constexpr int64_t strip_columns = kernels::block_width;  // where the kernel cuts anyway

  const kernels::Product<T>& p_;
  int64_t row_units_, column_units_;
  int64_t bands_ = 1, across_ = 1, strips_each_ = 1;
};

/// Packs all of a into the result, and points the product there.
template <class T>
Tensor pack_a(kernels::Operands operands, kernels::Product<T>& p) {
  // A spare cache line after each row keeps the rows from falling on the same few cache sets.
  constexpr int64_t line = 64 / sizeof(T);
  Tensor room = empty({p.m, (divide_up(kernels::packed_depth(operands, p.k), line) + 1) * line}, dtype_of<T>);
  const kernels::Matrix<T> packed{raw<T>(room), room.shape()[1]};
  parallel_for(divide_up(p.m, line), cost::transpose.of<T>(p.m * p.k), [&](int64_t begin, int64_t end) {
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
  const bool packs_a = operands != kernels::Operands::exact || p.a.column_stride != 1;
  // The kernel would pack a again for each block of b. That is cheap only if a is small enough for L1.
  constexpr int64_t l1_elements = 32 * 1024 / sizeof(T);
  const bool packs_once =
      packs_a && p.n > kernels::block_width && p.m > kernels::thin_product && p.m * p.k > l1_elements;
  const Tensor packed = packs_once ? pack_a(operands, p) : Tensor();
  const Grid<T> grid(p, weight_gradient, threads_for(nanoseconds));
  parallel_for(grid.strips(), nanoseconds,
               [&](int64_t begin, int64_t end) { grid.each_part(begin, end, run); });
}

/// Two halves of the sum, so that each thread reads only those rows of b that it updates.
template <class T>
void multiply_in_halves(kernels::Operands operands, const kernels::Product<T>& p) {
  const int64_t half = p.k / 2;
  const Tensor room = empty({p.m, p.n}, dtype_of<T>);
  const kernels::Matrix<T> second{raw<T>(room), p.n};
  parallel_each(2, HUGE_VAL, [&](int64_t part) {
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
  parallel_runs(x.size(), cost::arithmetic.of<float>(1), [&](int64_t first, int64_t count) {
    kernel_table().round_to_bfloat16(count, raw<float>(x) + first, raw<float>(rounded) + first);
  });
  return rounded;
}

}  // namespace xtape
