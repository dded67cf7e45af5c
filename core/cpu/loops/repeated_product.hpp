#pragma once

#include <xtape/detail/internals.hpp>
#include <xtape/detail/sharing.hpp>

#include "costs.hpp"
#include "loops.hpp"

namespace xtape {

/// Products of a few rows at a time with one matrix b [depth, width], which is packed once for all of them.
template <class T>
class RepeatedProduct {
 public:
  RepeatedProduct(int64_t depth, int64_t width, kernels::Matrix<const T> b, int64_t uses)
      : depth_(depth), width_(width), panels_(divide_up(width, loops_.panel_width)), b_(b) {
    if (uses < least_uses || depth == 0 || depth > kernels::deepest_packed_product) return;
    packed_ = empty({panels_, packed_depth() * loops_.panel_width}, dtype_of<T>);
    each_share(cost::transpose.of<T>(depth * width), [&](int64_t first, int64_t columns, T* panels) {
      loops_.pack(operands_, depth, columns, b.from(0, first), panels);
    });
  }

  /// If so, a row's result does not depend on which rows are multiplied with it.
  bool is_packed() const { return packed_.defined(); }

  /// c = a · b, plus the bias if there is one or, with `accumulate`, plus what c holds.
  void operator()(int64_t rows, kernels::Matrix<const T> a, kernels::Matrix<T> c, const T* bias,
                  bool accumulate) const {
    if (!is_packed()) return multiply<T>({rows, width_, depth_, a, b_, c, bias, accumulate});
    const double nanoseconds = discounted_for_weights(cost::product<T>(rows, width_, depth_));
    each_share(nanoseconds, [&](int64_t first, int64_t columns, const T* panels) {
      loops_.packed_product(
          operands_,
          {rows, columns, depth_, a, {panels}, c.from(0, first), bias ? bias + first : nullptr, accumulate},
          static_cast<T*>(product_scratch()));
    });
  }

 private:
  /// Packing takes as long as a few products with one row.
  static constexpr int64_t least_uses = 4;

  int64_t packed_depth() const { return kernels::packed_depth(operands_, depth_); }

  /// Calls `body(first_column, columns, their_panels)` on runs of whole panels.
  template <class Body>
  void each_share(double nanoseconds, Body body) const {
    share_ranges(panels_, nanoseconds, [&](int64_t begin, int64_t end) {
      const int64_t first = begin * loops_.panel_width;
      body(first, std::min(end * loops_.panel_width, width_) - first,
           raw<T>(packed_) + first * packed_depth());
    });
  }

  const kernels::FloatLoops<T>& loops_ = float_loops<T>();
  kernels::Operands operands_ = operands_for<T>();
  int64_t depth_, width_, panels_;
  kernels::Matrix<const T> b_;
  Tensor packed_;
};

}  // namespace xtape
