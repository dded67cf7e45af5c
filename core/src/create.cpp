#include <cmath>

#include "internals.hpp"
#include "loops/strided.hpp"

namespace xtape {
namespace {

void require_representable(const char* operation, long double number, DType dtype) {
  if (dtype != DType::int64) return;
  require(number == std::trunc(number) && number >= -0x1p63L && number < 0x1p63L, operation,
          "cannot combine int64 with {}; convert the tensor with to()", static_cast<double>(number));
}

/// The tensor whose element i is `element(i)`.
template <class Element>
Tensor sequence(int64_t count, DType dtype, Element element) {
  Tensor out = empty({count}, dtype);
  with_type(dtype, [&]<class T>(T) {
    T* const values = raw<T>(out);
    for (int64_t i = 0; i < count; ++i) values[i] = static_cast<T>(element(i));
  });
  return out;
}

}  // namespace

Tensor empty(const Shape& shape, DType dtype) { return Internals::allocate(shape, dtype); }

Tensor scalar(const char* operation, long double number, DType dtype) {
  require_representable(operation, number, dtype);
  Tensor out = empty({}, dtype);
  with_type(dtype, [&]<class T>(T) { *raw<T>(out) = static_cast<T>(number); });
  return out;
}

Tensor full(const Shape& shape, double value, DType dtype) {
  Tensor one = scalar("full", value, dtype);
  return shape.empty() ? one : zip(kernels::Zip::copy, shape, {&one});
}

Tensor zeros(const Shape& shape, DType dtype) { return full(shape, 0, dtype); }
Tensor ones(const Shape& shape, DType dtype) { return full(shape, 1, dtype); }

Tensor arange(double stop, DType dtype) { return arange(0, stop, 1, dtype); }
Tensor arange(double start, double stop, DType dtype) { return arange(start, stop, 1, dtype); }

Tensor arange(double start, double stop, double step, DType dtype) {
  const double count = std::ceil((stop - start) / step);
  require(std::abs(count) < 0x1p62, "arange", "cannot count from {} to {} in steps of {}", start, stop, step);
  for (double number : {start, step, std::trunc(stop)}) require_representable("arange", number, dtype);
  return sequence(static_cast<int64_t>(std::max(count, 0.0)), dtype,
                  [&](int64_t i) { return start + i * step; });
}

Tensor linspace(double first, double last, int64_t count, DType dtype) {
  const double step = count > 1 ? (last - first) / static_cast<double>(count - 1) : 0;
  for (double number : {first, last, step}) require_representable("linspace", number, dtype);
  // Counting from the nearer end makes both ends exact.
  return sequence(count, dtype, [&](int64_t i) {
    return 2 * i < count ? first + i * step : last - (count - 1 - i) * step;
  });
}

}  // namespace xtape
