#pragma once

#include <xtape/ops.hpp>

#include "common.hpp"

namespace xtape {

/// A shape seen as [outer, extent, inner] around one axis.
struct Along {
  Along(const char* operation, const Shape& shape, int64_t given_axis)
      : axis(resolve_axis(operation, given_axis, shape)),
        outer(extent_between(shape, 0, axis)),
        extent(shape[axis]),
        inner(extent_between(shape, axis + 1, shape.size())) {}

  int axis;
  int64_t outer, extent, inner;
};

/// The axes of one reduction, and the shapes that follow from them.
struct ReducedAxes {
  ReducedAxes(const char* name, const Tensor& x, const Axes& given, bool keepdims)
      : name(name), axes(resolve_axes(name, given, x.shape())), kept(x.shape()) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (axes[axis]) count *= std::exchange(kept[axis], 1);
      if (!axes[axis] || keepdims) result.push_back(kept[axis]);
    }
  }
  Tensor run(kernels::Reduce kind, const Tensor& x) const {
    return Internals::view(reduce_or_trace(kind, x, axes), result);
  }
  /// `x` as a matrix with one row for each element of the result.
  Tensor as_rows(const Tensor& x) const {
    const Axes order = reduced_last();
    return reshape(std::ranges::is_sorted(order) ? x : permute(x, order), {result.elements(), count});
  }
  /// The way back, to the `shape` that `x` had.
  Tensor from_rows(const Tensor& rows, const Shape& shape) const {
    const Axes order = reduced_last();
    Shape permuted = shape;
    Axes inverse = order;
    for (int i = 0; i < order.size(); ++i) permuted[i] = shape[order[i]], inverse[order[i]] = i;
    return permute(reshape(rows, permuted), inverse);
  }
  Axes reduced_last() const {
    Axes order;
    for (bool reduced : {false, true}) {
      for (int axis = 0; axis < kept.size(); ++axis) {
        if (axes[axis] == reduced) order.push_back(axis);
      }
    }
    return order;
  }
  void require_elements(const Tensor& x) const {
    require(count > 0, name, "the shape {} has no elements along those axes", x.shape());
  }

  const char* name;
  AxisSet axes;
  Shape kept;  // with extent 1 on the reduced axes
  Shape result;
  int64_t count = 1;
};

}  // namespace xtape
