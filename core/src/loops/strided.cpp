#include "strided.hpp"

#include <xtape/pool.hpp>

#include "dispatch.hpp"
#include "internals.hpp"
#include "parallel.hpp"

namespace xtape {
namespace {

using kernels::Zip;

constexpr int most_operands = 4;
/// A kernel call covers about this many elements: its overhead vanishes, and threads still share evenly.
constexpr int64_t tile_elements = 8192;

/// One loop of the nest, with a stride for the output and then for each input.
struct Loop {
  int64_t count = 1;
  std::array<int64_t, most_operands> strides = {1, 1, 1, 1};
};
using Nest = pool::Vector<Loop>;

/// As few loops as will do. The last two are a kernel's rows and columns.
Nest simplest_nest(Zip operation, const Shape& shape, const Strided& out, std::span<const Strided> inputs) {
  Nest nest(2);  // so that there are always rows and columns
  nest.reserve(Shape::max_rank + 3);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    Loop loop{shape[axis], {out.strides[axis]}};
    for (size_t i = 0; i < inputs.size(); ++i) loop.strides[i + 1] = inputs[i].strides[axis];
    const auto continues = [&](int64_t inner, int64_t outer) { return inner * loop.count == outer; };
    if (std::equal(loop.strides.begin(), loop.strides.end(), nest.back().strides.begin(), continues)) {
      nest.back() = {nest.back().count * loop.count, loop.strides};
    } else {
      nest.push_back(loop);
    }
  }
  const auto& steps = nest.back().strides;
  const bool jumps = *std::max_element(steps.begin(), steps.end()) > 1;
  if (steps[0] != 1 || (jumps && operation != Zip::copy)) nest.emplace_back();

  // Any outer loop can be the rows: for a transpose the one that reads in order, for short rows the longest.
  const auto rows = nest.end() - 2;
  const auto in_order =
      std::find_if(nest.begin(), rows + 1, [](const Loop& l) { return l.count > 1 && l.strides[1] == 1; });
  if (nest.back().strides[1] > 1 && in_order <= rows) {
    std::iter_swap(in_order, rows);
  } else if (rows->count * nest.back().count < 64) {
    std::iter_swap(
        std::max_element(nest.begin(), rows + 1, [](auto& a, auto& b) { return a.count < b.count; }), rows);
  }
  return nest;
}

template <class T>
void run_nest(Zip operation, const Nest& nest, int64_t size, const Strided& out,
              std::span<const Strided> inputs) {
  const Loop &rows = nest[nest.size() - 2], &columns = nest.back();
  // A transpose wants tiles that are nearly square, to use whole cache lines on both sides.
  const int64_t tile_columns = std::min(columns.count, columns.strides[1] > 1 ? 128 : tile_elements);
  const int64_t tile_rows = tile_elements / tile_columns;
  const int64_t across = divide_up(columns.count, tile_columns), down = divide_up(rows.count, tile_rows);
  const int64_t tiles = size / (rows.count * columns.count) * down * across;
  const double each =
      operation == Zip::power ? 5 : (columns.strides[1] > 1 ? 0.08 : 0.04) * sizeof(T) + 3.0 / tile_columns;

  parallel_each(tiles, each * size, [&](int64_t tile) {
    const int64_t column = tile % across * tile_columns, row = tile / across % down * tile_rows;
    std::array<int64_t, most_operands> offsets = {};
    int64_t outer = tile / across / down;
    for (size_t loop = nest.size() - 2; outer > 0; outer /= nest[loop].count) {
      --loop;
      for (int i = 0; i < most_operands; ++i) offsets[i] += outer % nest[loop].count * nest[loop].strides[i];
    }
    const auto block = [&](const Strided& x, size_t i) {
      T* const first = static_cast<T*>(x.data) + x.offset + offsets[i];
      return kernels::Matrix<T>{first, rows.strides[i], columns.strides[i]}.from(row, column);
    };
    kernels::Matrix<const T> blocks[most_operands];
    for (size_t i = 0; i < inputs.size(); ++i) blocks[i] = block(inputs[i], i + 1);
    loops<T>().zip(operation, std::min(tile_rows, rows.count - row),
                   std::min(tile_columns, columns.count - column), block(out, 0), blocks);
  });
}

/// Most small operations are a single row, and planning the loops would take longer than running it.
template <class T>
bool zip_one_row(const Tensor& out, Zip operation, std::initializer_list<const Tensor*> inputs) {
  const int64_t size = out.size();
  if (size == 0 || size > tile_elements) return false;
  kernels::Matrix<const T> rows[most_operands - 1], *row = rows;
  for (const Tensor* x : inputs) {
    if (x->size() != size && x->size() != 1) return false;
    *row++ = {raw<T>(*x), 0, x->size() == size};
  }
  const StandardFloatMode standard;
  loops<T>().zip(operation, 1, size, {raw<T>(out)}, rows);
  return true;
}

[[gnu::noinline]] void zip_broadcast(const Tensor& out, Zip operation,
                                     std::initializer_list<const Tensor*> inputs) {
  pool::Vector<Strided> walks;
  walks.reserve(inputs.size());
  for (const Tensor* x : inputs) walks.emplace_back(*x, out.shape());
  zip(operation, out.dtype(), out.shape(), Strided(out), walks);
}

}  // namespace

Strided::Strided(const Tensor& x, const Shape& shape) : data(Internals::address(x)), strides(shape) {
  int64_t step = 1;
  for (int axis = -1; axis >= -shape.size(); --axis) {
    const int64_t extent = axis >= -x.rank() ? x.shape()[axis] : 1;
    strides[axis] = extent == 1 ? 0 : step;
    step *= extent;
  }
}

Strided Strided::from(int axis, int64_t start) const {
  Strided moved = *this;
  moved.offset += start * strides[axis];
  return moved;
}

void zip(Zip operation, DType dtype, const Shape& shape, const Strided& out,
         std::span<const Strided> inputs) {
  const int64_t size = shape.elements();
  if (size == 0) return;
  const Nest nest = simplest_nest(operation, shape, out, inputs);
  with_type(dtype, [&]<class T>(T) { run_nest<T>(operation, nest, size, out, inputs); });
}

void zip_into(const Tensor& out, Zip operation, std::initializer_list<const Tensor*> inputs) {
  if (!with_type(out.dtype(), [&]<class T>(T) { return zip_one_row<T>(out, operation, inputs); }))
    zip_broadcast(out, operation, inputs);
}

Tensor zip(Zip operation, const Shape& shape, std::initializer_list<const Tensor*> inputs) {
  Tensor out = empty(shape, (*inputs.begin())->dtype());
  zip_into(out, operation, inputs);
  return out;
}

}  // namespace xtape
