#include <xtape/arrays.hpp>
#include <xtape/record.hpp>

#include "ops/axes.hpp"

// Positions and parts along one axis.
namespace xtape {
namespace {

Tensor view_of_row(const Tensor& x, int64_t row) {
  const Shape shape(x.shape().begin() + 1, x.shape().end());
  return Internals::view(x, row * shape.elements(), shape);
}

Tensor shared_row(const Tensor& x, int64_t row) {
  Tensor out = view_of_row(x, row);
  record_jointly("select", out, saved(), inputs(x),
                 [row, rows = x.shape()[0]](const Tensor& g, Gradients& gradients) {
                   // In place, a loop over all the rows costs no more than one pass.
                   if (const Tensor sum = gradients.running_sum(0); sum.defined()) {
                     const Tensor own = view_of_row(sum, row);
                     return zip_into(own, kernels::Zip::add, {&own, &g});
                   }
                   gradients.give(0, index_add(zeros(joined(rows, g.shape()), g.dtype()), 0,
                                               scalar("select", row, DType::int64), g));
                 });
  return out;
}

}  // namespace

Tensor select(const Tensor& x, int64_t axis, int64_t position) {
  const Along along("select", x.shape(), axis);
  require(position >= -along.extent && position < along.extent, "select",
          "position {} is out of range for axis {} of the shape {}", position, axis, x.shape());
  if (position < 0) position += along.extent;
  return along.axis == 0 && !trace::follows(x)
             ? shared_row(x, position)
             : index_select(x, axis, scalar("select", position, DType::int64));
}

const Tensor Tensor::operator[](int64_t position) const { return select(*this, 0, position); }

const Tensor Tensor::operator[](const Tensor& positions) const {
  require(positions.dtype() == DType::int64, "select",
          "the positions must be int64, got {}; for a mask use masked_select", positions.dtype());
  const int64_t rows = Along("select", shape(), 0).extent;
  return index_select(*this, 0, positions + (positions < 0) * (positions >= -rows) * rows);
}

std::vector<Tensor> unbind(const Tensor& x, int64_t axis) {
  std::vector<Tensor> parts(Along("unbind", x.shape(), axis).extent);
  for (int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = select(x, axis, i);
  return parts;
}

std::vector<Tensor> split(const Tensor& x, int64_t size, int64_t axis) {
  const int64_t extent = Along("split", x.shape(), axis).extent;
  require(size > 0 || (size == 0 && extent == 0), "split", "cannot cut axis {} of {} into parts of {}", axis,
          x.shape(), size);
  std::vector<int64_t> sizes(extent == 0 ? 1 : divide_up(extent, size), size);
  sizes.back() = extent - size * (std::ssize(sizes) - 1);
  return split(x, sizes, axis);
}

std::vector<Tensor> split(const Tensor& x, const std::vector<int64_t>& sizes, int64_t axis) {
  const int64_t extent = Along("split", x.shape(), axis).extent;
  std::vector<Tensor> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    require(size >= 0 && size <= extent - start, "split",
            "a part of {} does not fit from position {} on axis {} of {}", size, start, axis, x.shape());
    parts.push_back(slice(x, axis, start, start + size));
    start += size;
  }
  require(start == extent, "split", "the sizes add up to {}, but axis {} of {} is {}", start, axis, x.shape(),
          extent);
  return parts;
}

}  // namespace xtape
