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

}  // namespace xtape
