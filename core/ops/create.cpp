#include <cmath>

#include "common.hpp"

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

/// Counts in integers, since double skips some beyond 2⁵³; in unsigned ones, since i · step may overflow.
Tensor integer_sequence(int64_t count, long double start, long double step) {
  const uint64_t first = static_cast<int64_t>(start), stride = static_cast<int64_t>(step);
  return sequence(count, DType::int64, [=](int64_t i) { return first + i * stride; });
}

}  // namespace

Tensor scalar(const char* operation, long double number, DType dtype) {
  require_representable(operation, number, dtype);
  Tensor out = empty({}, dtype);
  with_type(dtype, [&]<class T>(T) { *raw<T>(out) = static_cast<T>(number); });
  return out;
}

Tensor full(const Shape& shape, long double value, DType dtype) {
  Tensor one = scalar("full", value, dtype);
  return shape.empty() ? one : zip_or_trace(kernels::Zip::copy, shape, {&one});
}

Tensor zeros(const Shape& shape, DType dtype) { return full(shape, 0, dtype); }
Tensor ones(const Shape& shape, DType dtype) { return full(shape, 1, dtype); }

Tensor arange(long double stop, DType dtype) { return arange(0, stop, 1, dtype); }
Tensor arange(long double start, long double stop, DType dtype) { return arange(start, stop, 1, dtype); }

Tensor arange(long double start, long double stop, long double step, DType dtype) {
  // Fractions are counted in double, as NumPy and PyTorch count them, so that the lengths agree.
  const auto from = static_cast<double>(start), to = static_cast<double>(stop),
             by = static_cast<double>(step);
  const long double steps = std::ceil(dtype == DType::int64 ? (stop - start) / step : (to - from) / by);
  require(std::abs(steps) < 0x1p62, "arange", "cannot count from {} to {} in steps of {}", from, to, by);
  for (long double number : {start, step, std::trunc(stop)}) require_representable("arange", number, dtype);
  const int64_t count = std::max<int64_t>(static_cast<int64_t>(steps), 0);
  if (tracing()) return trace::range(count, start, step, dtype);
  if (dtype == DType::int64) return integer_sequence(count, start, step);
  return sequence(count, dtype, [&](int64_t i) { return from + i * by; });
}

Tensor linspace(long double first, long double last, int64_t count, DType dtype) {
  if (dtype == DType::int64) {
    const long double step = count > 1 ? (last - first) / (count - 1) : 0;
    for (long double number : {first, last, step}) require_representable("linspace", number, dtype);
    return tracing() ? trace::range(count, first, step, dtype) : integer_sequence(count, first, step);
  }
  const auto from = static_cast<double>(first), to = static_cast<double>(last);
  const double step = count > 1 ? (to - from) / static_cast<double>(count - 1) : 0;
  if (tracing()) return trace::range(count, from, step, dtype);
  // Counting from the nearer end makes both ends exact.
  return sequence(count, dtype,
                  [&](int64_t i) { return 2 * i < count ? from + i * step : to - (count - 1 - i) * step; });
}

}  // namespace xtape
