#include <xtape/detail/internals.hpp>
#include <xtape/detail/sharing.hpp>
#include <xtape/pool.hpp>

#include "costs.hpp"
#include "loops.hpp"

// A walk over a shape is a nest of loops, one for each axis. A kernel runs the innermost two, as the rows and
// the columns of a block, and the code here runs the rest. So adding [5] to [2, 3, 5] becomes 6 rows of 5
// columns, in which the second input has a row stride of 0.
namespace xtape {
namespace {

using kernels::Zip;

constexpr int most_operands = 4;  // the output and up to three inputs
/// A kernel call covers about this many elements: its overhead vanishes, and threads still share evenly.
constexpr int64_t tile_elements = 8192;
/// A transpose wants tiles that are nearly square, to use whole cache lines on both sides.
constexpr int64_t transpose_tile_columns = 128;
/// On fewer elements than this, a kernel call is mostly overhead.
constexpr int64_t tiny_block = 64;

/// A number for the output, and then one for each input.
using PerOperand = std::array<int64_t, most_operands>;

struct Loop {
  int64_t count = 1;
  PerOperand strides = {1, 1, 1, 1};

  int64_t output_stride() const { return strides[0]; }
  int64_t first_input_stride() const { return strides[1]; }
  /// Whether, in every operand, one step of this loop goes just as far as the whole of `inner`.
  bool continues(const Loop& inner) const {
    const auto spans = [&](int64_t own, int64_t inner_stride) { return own == inner_stride * inner.count; };
    return std::equal(strides.begin(), strides.end(), inner.strides.begin(), spans);
  }
};

/// Outermost first. The last loop is the kernel's columns, and the one before it the rows.
using Nest = pool::Vector<Loop>;

/// As few loops as will do: an axis of extent 1 needs none, and axes that lie end to end share one.
Nest merged_loops(const Shape& shape, const Strided& out, std::span<const Strided> inputs) {
  Nest nest(2);  // loops of one step, so that there are always rows and columns
  nest.reserve(Shape::max_rank + 3);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    Loop loop{shape[axis], {out.strides[axis]}};
    for (size_t i = 0; i < inputs.size(); ++i) loop.strides[i + 1] = inputs[i].strides[axis];
    if (nest.back().continues(loop)) {
      nest.back() = {nest.back().count * loop.count, loop.strides};
    } else {
      nest.push_back(loop);
    }
  }
  return nest;
}

/// Along its columns a kernel writes neighbours, and reads neighbours or one element; only `copy` can jump.
bool suits_columns(const Loop& loop, Zip operation) {
  const bool jumps = std::ranges::max(loop.strides) > 1;
  return loop.output_stride() == 1 && (!jumps || operation == Zip::copy);
}

bool is_transpose(const Loop& columns) { return columns.first_input_stride() > 1; }

/// The loops outside the columns may run in any order, so the one that suits the kernel best becomes the
/// rows.
void choose_rows(Nest& nest) {
  const auto columns = nest.end() - 1, rows = columns - 1;
  const auto reads_in_order = [](const Loop& loop) {
    return loop.count > 1 && loop.first_input_stride() == 1;
  };
  const auto in_order = std::find_if(nest.begin(), columns, reads_in_order);
  if (is_transpose(*columns) && in_order != columns && in_order->count * columns->count >= tiny_block) {
    std::iter_swap(in_order, rows);  // the kernel can then transpose in registers
  } else if (rows->count * columns->count < tiny_block) {
    const auto longest = std::ranges::max_element(nest.begin(), columns, {}, &Loop::count);
    std::iter_swap(longest, rows);
  }
}

/// Where each operand stands after `steps` steps of the loops outside the rows, which turn as an odometer
/// does.
PerOperand outer_offsets(const Nest& nest, int64_t steps) {
  PerOperand offsets = {};
  for (auto loop = nest.rbegin() + 2; steps > 0; steps /= loop->count, ++loop) {
    for (int i = 0; i < most_operands; ++i) offsets[i] += steps % loop->count * loop->strides[i];
  }
  return offsets;
}

/// Cuts each block of rows and columns into tiles, which are the threads' units of work.
template <class T>
void run_nest(Zip operation, const Nest& nest, int64_t size, const Strided& out,
              std::span<const Strided> inputs) {
  const Loop &rows = nest[nest.size() - 2], &columns = nest.back();
  const int64_t tile_columns =
      std::min(columns.count, is_transpose(columns) ? transpose_tile_columns : tile_elements);
  const int64_t tile_rows = tile_elements / tile_columns;
  const int64_t tiles_across = divide_up(columns.count, tile_columns),
                tiles_down = divide_up(rows.count, tile_rows);
  const int64_t blocks = size / (rows.count * columns.count);
  const cost::Pass pass = is_transpose(columns) ? cost::transpose : cost::arithmetic;
  const double nanoseconds =
      operation == Zip::power ? cost::power * size : pass.of<T>(size, 1.0 * size / tile_columns);
  // Tiles go in the order of the output's memory, or threads would write to the same cache lines.
  const bool rows_are_outermost = std::all_of(nest.begin(), nest.end() - 2, [&](const Loop& loop) {
    return loop.count == 1 || loop.output_stride() < rows.output_stride();
  });

  share_each(blocks * tiles_down * tiles_across, nanoseconds, [&](int64_t tile) {
    const int64_t first_column = tile % tiles_across * tile_columns;
    const int64_t band = tile / tiles_across;
    const int64_t first_row = (rows_are_outermost ? band / blocks : band % tiles_down) * tile_rows;
    const PerOperand offsets = outer_offsets(nest, rows_are_outermost ? band % blocks : band / tiles_down);
    const auto tile_of = [&](const Strided& x, size_t operand) {
      const kernels::Matrix<T> block{static_cast<T*>(x.data) + x.offset + offsets[operand],
                                     rows.strides[operand], columns.strides[operand]};
      return block.from(first_row, first_column);
    };
    kernels::Matrix<const T> input_tiles[most_operands - 1];
    for (size_t i = 0; i < inputs.size(); ++i) input_tiles[i] = tile_of(inputs[i], i + 1);
    loops<T>().zip(operation, std::min(tile_rows, rows.count - first_row),
                   std::min(tile_columns, columns.count - first_column), tile_of(out, 0), input_tiles);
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
  const auto run = [&] { loops<T>().zip(operation, 1, size, {raw<T>(out)}, rows); };
  // Reading the float mode would be a tenth of a scalar's cost, and flushing cannot touch most scalars.
  const auto is_safe = [](const auto& x) { return is_far_from_denormals(*x.data); };
  if (size == 1 && operation != Zip::power && std::all_of(rows, row, is_safe)) return run(), true;
  const StandardFloatMode standard;
  run();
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
  Nest nest = merged_loops(shape, out, inputs);
  if (!suits_columns(nest.back(), operation)) nest.emplace_back();  // then each row has one column
  choose_rows(nest);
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
