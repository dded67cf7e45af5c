#include <cmath>

#include "windows.hpp"

namespace xtape {
namespace {

/// Windows whose starts are worked out at once.
constexpr int64_t start_batch = 128;

/// Calls `body(first, count, starts)` on runs that cover the windows from `begin` to `end`.
template <class Body>
void each_run(const Windows& windows, int64_t begin, int64_t end, Body body) {
  int64_t starts[start_batch];
  for (int64_t first = begin; first < end; first += start_batch) {
    const int64_t count = std::min(start_batch, end - first);
    windows.find_starts(first, count, starts);
    body(first, count, starts);
  }
}

Tensor max_pool_definition(const Windows& windows, const Tensor& x) {
  // Not amax, which would share the gradient among equal maxima.
  const Tensor seen = windows.patches_of(x);
  return reshape(gather(seen, 1, argmax(seen, 1, true)), windows.result(x.shape().back()));
}

Tensor max_pool_backward(const Windows& windows, const Tensor& g, const Tensor& winners) {
  const Offsets taps = windows.tap_offsets(1);
  const int64_t batch = windows.images[0], channels = windows.images[3], places = windows.count() / batch;
  Tensor dx = empty(windows.images, g.dtype());
  with_float(g.dtype(), [&]<class T>(T) {
    T* const pixels = raw<T>(dx);
    // An image at a time, since windows may overlap.
    share_each(batch, cost::picked_element * g.size(), [&](int64_t image) {
      std::fill_n(pixels + image * (dx.size() / batch), dx.size() / batch, 0);
      each_run(windows, image * places, (image + 1) * places,
               [&](int64_t first, int64_t count, const int64_t* starts) {
                 const T *gradient = row_at<T>(g, first), *winner = row_at<T>(winners, first);
                 for (int64_t i = 0; i < count; ++i) {
                   T* const window = pixels + starts[i];
                   for (int64_t j = 0; j < channels; ++j)
                     window[taps[static_cast<int64_t>(*winner++)] + j] += *gradient++;
                 }
               });
    });
  });
  return dx;
}

}  // namespace

Tensor max_pool2d(const Tensor& x, Size2d kernel, std::optional<Size2d> stride, Size2d padding) {
  require_float("max_pool2d", x);
  const SlidingWindow window{kernel, stride.value_or(kernel), padding};
  const Shape result = window.pooled("max_pool2d", x.shape());
  if (tracing()) {
    return trace::add_node(Primitive::max_pool2d, {x}, {.window = window},
                           [&] { return max_pool2d(x, kernel, stride, padding); });
  }
  const Tensor padded = with_border(x, padding, -HUGE_VAL);
  const Windows windows(padded.shape(), result, window);
  constexpr int64_t countable_in_float = 1 << 24;
  if (prefer_definition() || x.size() == 0 || windows.taps() > countable_in_float)
    return max_pool_definition(windows, padded);

  const Offsets taps = windows.tap_offsets(1);
  Tensor y = empty(result, x.dtype());
  const Tensor winners = recording(padded) ? empty(result, x.dtype()) : Tensor();
  with_float(x.dtype(), [&]<class T>(T) {
    const double nanoseconds = cost::arithmetic.of<T>(1.0 * y.size() * windows.taps(), windows.count());
    share_ranges(windows.count(), nanoseconds, [&](int64_t begin, int64_t end) {
      each_run(windows, begin, end, [&](int64_t first, int64_t count, const int64_t* starts) {
        float_loops<T>().window_maxima({count, result.back(), windows.taps(), raw<T>(padded), starts,
                                        taps.data(), row_at<T>(y, first), row_at<T>(winners, first)});
      });
    });
  });
  record("max_pool2d", y, saved(winners),
         wrt(padded, [windows](auto& g, auto& winners) { return max_pool_backward(windows, g, winners); }));
  return y;
}

}  // namespace xtape
