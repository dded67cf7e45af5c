#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ostream>

#include <xtape/detail/internals.hpp>

namespace xtape {

int64_t Shape::elements() const {
  // Zeros are left out of the check, so that no stride of an empty tensor overflows either.
  int64_t product = 1;
  bool none = false;
  for (int64_t extent : *this) {
    require(extent >= 0, "shape", "{} has a negative extent", *this);
    none |= extent == 0;
    require(!__builtin_mul_overflow(product, std::max<int64_t>(extent, 1), &product), "shape",
            "{} has more elements than 64 bits can count", *this);
  }
  return none ? 0 : product;
}

void Shape::too_long() { fail(ErrorCode::constraint, "shape", "a tensor has at most {} axes", max_rank); }

void Shape::no_such_axis(int64_t axis) const {
  fail(ErrorCode::constraint, "shape", "axis {} is out of range for the shape {}", axis, *this);
}

int resolve_axis(const char* operation, int64_t axis, const Shape& shape, int extra) {
  const int rank = shape.size() + extra;
  require(axis >= -rank && axis < rank, operation, "axis {} is out of range for the shape {}", axis, shape);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

AxisSet resolve_axes(const char* operation, const Axes& axes, const Shape& shape) {
  AxisSet set;
  for (int64_t given : axes) {
    const int axis = resolve_axis(operation, given, shape);
    require(!set[axis], operation, "the axes {} name axis {} twice", axes, axis);
    set[axis] = true;
  }
  return axes.empty() ? AxisSet((1 << shape.size()) - 1) : set;
}

Shape broadcast_shape(const char* operation, const Shape& a, const Shape& b) {
  Shape both = a.size() >= b.size() ? a : b;
  for (int axis = -std::min(a.size(), b.size()); axis < 0; ++axis) {
    require(a[axis] == b[axis] || a[axis] == 1 || b[axis] == 1, operation,
            "the shapes {} and {} do not broadcast", a, b);
    both[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return both;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  if (from.size() > to.size()) return false;
  return std::equal(from.begin(), from.end(), to.end() - from.size(),
                    [](int64_t extent, int64_t wanted) { return extent == wanted || extent == 1; });
}

std::string to_string(DType dtype) {
  switch (dtype) {
    case DType::float32:
      return "float32";
    case DType::float64:
      return "float64";
    case DType::int64:
      return "int64";
  }
  return fmt::format("dtype number {}", static_cast<int>(dtype));
}

void detail::unexpected(DType dtype) {
  fail(ErrorCode::constraint, "dtype", "this operation does not take {}", dtype);
}

std::string to_string(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape.begin(), shape.end(), ", "));
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << to_string(dtype); }
std::ostream& operator<<(std::ostream& stream, const Shape& shape) { return stream << to_string(shape); }

}  // namespace xtape
