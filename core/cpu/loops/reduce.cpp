#include <xtape/detail/sharing.hpp>

#include "costs.hpp"
#include "loops.hpp"

namespace xtape {
namespace {

using kernels::Reduce;

/// What combines partial results.
Reduce second_stage(Reduce kind) { return kind == Reduce::sum_of_squares ? Reduce::sum : kind; }

}  // namespace

template <class T>
void reduce(Reduce kind, int64_t outer, int64_t count, int64_t inner, const T* x, T* out) {
  if (count == 0 || inner == 0) return void(std::fill_n(out, outer * inner, 0));
  // Long axes are cut into pieces that depend on the shape alone. That keeps rounding errors small, and the
  // order of the additions the same on any number of threads.
  const int64_t piece = inner == 1 ? 4096 : 256, pieces = divide_up(count, piece);
  const double nanoseconds = cost::reduce.of<T>(outer * count * inner, outer * pieces);
  if (inner == 1 && pieces == 1) {
    return share_ranges(outer, nanoseconds, [&](int64_t begin, int64_t end) {
      loops<T>().reduce_rows(kind, end - begin, count, {x + begin * count, count}, out + begin);
    });
  }

  constexpr int64_t widest_strip = 1024, strip_unit = 64;
  if (inner <= strip_unit && pieces == 1) {
    return share_each(outer, nanoseconds, [&](int64_t i) {
      loops<T>().reduce_columns(kind, count, inner, {x + i * count * inner, inner}, out + i * inner);
    });
  }

  const Tensor partial = pieces > 1 ? empty({outer, pieces, inner}, dtype_of<T>) : Tensor();
  T* const results = pieces > 1 ? raw<T>(partial) : out;
  // A strip's results stay in L1. Narrower strips, for threads that would have none, change no sum.
  const int64_t wanted =
      outer > 0 && is_worth_sharing(nanoseconds) ? divide_up(threads_for(nanoseconds), outer * pieces) : 1;
  const int64_t strip = std::min(divide_up(inner, wanted * strip_unit) * strip_unit, widest_strip),
                strips = divide_up(inner, strip);
  share_each(outer * pieces * strips, nanoseconds, [&](int64_t task) {
    const int64_t column = task % strips * strip, result = task / strips, first = result % pieces * piece;
    const int64_t rows = std::min(piece, count - first);
    const kernels::Matrix<const T> block{x + (result / pieces * count + first) * inner + column, inner};
    if (inner == 1) return loops<T>().reduce_rows(kind, 1, rows, block, results + result);
    loops<T>().reduce_columns(kind, rows, std::min(strip, inner - column), block,
                              results + result * inner + column);
  });
  if (pieces > 1) reduce(second_stage(kind), outer, pieces, inner, results, out);
}

template void reduce(Reduce, int64_t, int64_t, int64_t, const float*, float*);
template void reduce(Reduce, int64_t, int64_t, int64_t, const double*, double*);

Tensor reduce(Reduce kind, const Tensor& x, AxisSet axes) {
  // Neighbouring axes are reduced as one, and the runs of them from the front.
  const Shape& shape = x.shape();
  int first = 0;
  while (first < x.rank() && !axes[first]) ++first;
  Shape reduced = shape;
  int last = first;
  for (; last < x.rank() && (axes[last] || shape[last] == 1); ++last) reduced[last] = 1, axes[last] = false;

  Tensor out = empty(reduced, x.dtype());
  with_type(x.dtype(), [&]<class T>(T) {
    reduce(kind, extent_between(shape, 0, first), extent_between(shape, first, last),
           extent_between(shape, last, x.rank()), raw<const T>(x), raw<T>(out));
  });
  return axes.any() ? reduce(second_stage(kind), out, axes) : out;
}

}  // namespace xtape
