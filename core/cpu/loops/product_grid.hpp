#pragma once

#include <algorithm>
#include <cmath>

#include "cpu/kernels/table.hpp"

namespace xtape {

/// Cuts a product's c into a rectangle for each thread, and each rectangle into strips of columns that an
/// idle thread may take over. An element's sum runs in the same order wherever c is cut, as long as no part
/// is thin, so the cut may depend on the threads.
template <class T>
class ProductGrid {
 public:
  ProductGrid(const kernels::Product<T>& p, int64_t rectangles, bool must_cut_rows)
      : p_(p),
        rows_{p.m, row_unit, std::max<int64_t>(p.m / row_unit, 1)},
        columns_{p.n, column_unit, std::max<int64_t>((p.n + column_unit / 2) / column_unit, 1)} {
    // Each rectangle reads its rows of a and its columns of b, so the squarest reads the least.
    double least_read = HUGE_VAL;
    for (int64_t bands = must_cut_rows && rectangles > 1 ? 2 : 1; bands <= rectangles; ++bands) {
      if (rectangles % bands != 0) continue;
      const int64_t down = std::min(bands, rows_.units),
                    across = std::min(rectangles / bands, columns_.units);
      const double read = 1.0 * p.m / down + 1.0 * p.n / across;
      if (read <= least_read) least_read = read, rows_.parts = down, columns_.parts = across;
    }
    strips_each_ = std::max<int64_t>(columns_.units / columns_.parts * column_unit / strip_columns, 1);
  }

  int64_t strips() const { return rows_.parts * columns_.parts * strips_each_; }

  /// Calls `run(product)` for strips `begin` to `end`. Those of one rectangle go together.
  template <class Run>
  void each_part(int64_t begin, int64_t end, Run run) const {
    for (int64_t rectangle = begin / strips_each_; rectangle * strips_each_ < end; ++rectangle) {
      const int64_t down = rectangle / columns_.parts, across = rectangle % columns_.parts;
      const auto start_of = [&](int64_t strip) {
        const int64_t within = std::max<int64_t>(strip - rectangle * strips_each_, 0);
        return within < strips_each_ ? columns_.start(across) + within * strip_columns
                                     : columns_.start(across + 1);
      };
      const int64_t top = rows_.start(down), left = start_of(begin);
      kernels::Product<T> part = p_;
      part.m = rows_.start(down + 1) - top;
      part.n = start_of(end) - left;
      part.a = p_.a.from(top);
      part.b = p_.b.from(0, left);
      part.c = p_.c.from(top, left);
      if (part.bias) part.bias += left;
      run(part);
    }
  }

 private:
  static constexpr int64_t row_unit = 4, column_unit = 16;  // not thin, and whole SIMD vectors
  static_assert(kernels::thin_product < row_unit);
  static constexpr int64_t strip_columns = kernels::block_width;  // where the kernel cuts anyway

  /// A side of c, cut in whole units. The last part ends with the side.
  struct Side {
    int64_t length, unit, units, parts = 1;
    int64_t start(int64_t part) const { return part == parts ? length : units * part / parts * unit; }
  };

  const kernels::Product<T>& p_;
  Side rows_, columns_;
  int64_t strips_each_ = 1;
};

}  // namespace xtape
