#include <xtape/arrays.hpp>
#include <xtape/record.hpp>

#include "ops/axes.hpp"

// The diagonals and triangles of matrices.
namespace xtape {
namespace {

/// The flat positions along one diagonal, for a matrix whose rows and columns are the given steps apart.
Tensor diagonal_positions(int64_t rows, int64_t columns, int64_t offset, int64_t row_step,
                          int64_t column_step) {
  offset = std::clamp(offset, -rows, columns);
  const int64_t row = std::max<int64_t>(-offset, 0), column = std::max<int64_t>(offset, 0);
  return arange(std::min(rows - row, columns - column), DType::int64) * (row_step + column_step) +
         (row * row_step + column * column_step);
}

Tensor triangle(const char* name, const Tensor& x, int64_t diagonal, bool lower) {
  require(x.rank() >= 2, name, "expected matrices [..., rows, columns], got {}", x.shape());
  const int64_t rows = x.shape()[-2], columns = x.shape()[-1];
  if (tracing()) {
    const Tensor above = arange(columns, DType::int64) - unsqueeze(arange(rows, DType::int64), 1);
    return where(lower ? above <= diagonal : above >= diagonal, x, 0);
  }
  const int64_t first_border = std::clamp(diagonal, -rows - 1, columns) + (lower ? 1 : 0);
  Tensor out = empty(x.shape(), x.dtype());
  with_type(x.dtype(), [&]<class T>(T) {
    const T* const all = raw<T>(x);
    T* const kept = raw<T>(out);
    share_ranges(rows_of(x), cost::arithmetic.of<T>(x.size(), rows_of(x)), [=](int64_t first, int64_t last) {
      for (int64_t row = first, i = first % rows; row < last; ++row, i = i + 1 < rows ? i + 1 : 0) {
        const int64_t border = std::clamp<int64_t>(first_border + i, 0, columns);
        const int64_t begin = lower ? 0 : border, end = lower ? border : columns;
        T* const to = kept + row * columns;
        std::fill(to, to + begin, 0);
        std::copy(all + row * columns + begin, all + row * columns + end, to + begin);
        std::fill(to + end, to + columns, 0);
      }
    });
  });
  record(name, out, saved(), wrt(x, [=](auto& g) { return triangle(name, g, diagonal, lower); }));
  return out;
}

}  // namespace

Tensor diagonal(const Tensor& x, int64_t offset, int64_t axis_a, int64_t axis_b) {
  const Along a("diagonal", x.shape(), axis_a), b("diagonal", x.shape(), axis_b);
  require(a.axis != b.axis, "diagonal", "{} and {} are the same axis of {}", axis_a, axis_b, x.shape());
  Tensor positions = diagonal_positions(a.extent, b.extent, offset, a.inner, b.inner);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (axis == a.axis || axis == b.axis) continue;
    const Along other("diagonal", x.shape(), axis);
    Tensor starts = arange(other.extent, DType::int64) * other.inner;
    while (starts.rank() <= positions.rank()) starts = unsqueeze(starts, -1);
    positions = starts + positions;
  }
  return index_select(flatten(x), 0, positions);
}

Tensor diag_embed(const Tensor& x, int64_t offset) {
  require(x.rank() > 0 && offset > -INT32_MAX && offset < INT32_MAX, "diag_embed",
          "cannot put {} on diagonal {} of a matrix", x.shape(), offset);
  const int64_t size = x.shape().back() + std::abs(offset);
  if (tracing()) {
    const int64_t right = std::max<int64_t>(offset, 0), down = right - offset;
    return pad(where(eye(x.shape().back()), unsqueeze(x, -1), 0), {right, down, down, right});
  }
  Tensor out = zeros(joined(x.shape().with(-1, size), size), x.dtype());
  const Tensor positions = diagonal_positions(size, size, offset, size, 1);
  with_type(x.dtype(), [&]<class T>(T) {
    for (int64_t i = 0, length = positions.size(); i < x.size(); ++i) {
      raw<T>(out)[i / length * size * size + raw<int64_t>(positions)[i % length]] = raw<T>(x)[i];
    }
  });
  record("diag_embed", out, saved(), wrt(x, [offset](auto& g) { return diagonal(g, offset, -2, -1); }));
  return out;
}

Tensor diag(const Tensor& x, int64_t offset) {
  require(x.rank() == 1 || x.rank() == 2, "diag",
          "expected a vector or a matrix, got {}; for a batch use diag_embed or diagonal", x.shape());
  return x.rank() == 1 ? diag_embed(x, offset) : diagonal(x, offset);
}

Tensor tril(const Tensor& x, int64_t diagonal) { return triangle("tril", x, diagonal, true); }
Tensor triu(const Tensor& x, int64_t diagonal) { return triangle("triu", x, diagonal, false); }

}  // namespace xtape
