#pragma once

#include "internals.hpp"
#include "kernels/table.hpp"

// The one loop behind all reductions. Nothing here checks or records.
namespace xtape {

/// out [outer, inner] from x [outer, count, inner]. With a count of 0 the result is 0.
template <class T>
void fold(kernels::Fold kind, int64_t outer, int64_t count, int64_t inner, const T* x, T* out);

/// Folds the given axes to extent 1.
Tensor fold(kernels::Fold kind, const Tensor& x, AxisSet axes);

}  // namespace xtape
