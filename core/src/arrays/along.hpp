#pragma once

#include "internals.hpp"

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

/// The axes of `front`, then those of `back`.
inline Shape joined(Shape front, const Shape& back) {
  for (const int64_t extent : back) front.push_back(extent);
  return front;
}

inline Shape all_but_last(const Shape& shape, int count = 1) { return {shape.begin(), shape.end() - count}; }

}  // namespace xtape
