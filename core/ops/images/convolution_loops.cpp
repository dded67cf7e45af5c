#include <bit>

#include "groups.hpp"

// A convolution and its weight's gradient are one product, with the windows and the taps changing places.
namespace xtape {

Tensor Convolution::collect(const Tensor& images, const Tensor& weight, const Tensor& bias) const {
  const int64_t out = weight.shape().back();
  const Groups group(*this, out);
  const Offsets taps = windows.tap_offsets(group.in), rows = multiples(block_windows, out);
  Tensor values = empty(windows.result(out), images.dtype());
  with_float(images.dtype(), [&]<class T>(T) {
    const auto some_windows = [&](int64_t begin, int64_t end) {
      int64_t starts[block_windows];
      const int64_t last = std::min(end * row_unit, windows.count());
      for (int64_t first = begin * row_unit; first < last; first += group.block()) {
        const int64_t count = std::min(group.block(), last - first);
        windows.find_starts(first, count, starts);
        const kernels::WindowProduct<T> product{.m = count,
                                                .n = group.out,
                                                .k = std::ssize(taps),
                                                .a = raw<T>(images),
                                                .a_rows = starts,
                                                .a_columns = taps.data(),
                                                .b = {raw<T>(weight), out},
                                                .c = row_at<T>(values, first),
                                                .c_rows = rows.data(),
                                                .bias = raw<T>(bias)};
        group.multiply(product, group.in, group.out);
      }
    };
    share_ranges(divide_up(windows.count(), row_unit), group.nanoseconds<T>(windows), some_windows);
  });
  return values;
}

Tensor Convolution::correlate(const Tensor& images, const Tensor& values) const {
  const int64_t out = values.shape().back();
  const Groups group(*this, out);
  const Offsets taps = windows.tap_offsets(group.in), rows = multiples(std::ssize(taps), out);
  const Shape shape{windows.kernel.height, windows.kernel.width, group.in, out};

  // Pieces of the batch make their own terms of the sum, so the shapes alone must decide how many there are.
  // A large weight takes fewer, since the terms have to be added up, and threads then divide its rows.
  constexpr int64_t most_pieces = 16, most_term_elements = 128 * 1024;
  const int64_t wanted =
      std::min({windows.count() / block_windows, most_term_elements / shape.elements(), most_pieces});
  const auto pieces = static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(wanted, 1)));
  const Tensor terms = empty({pieces, shape.elements()}, images.dtype());
  with_float(images.dtype(), [&]<class T>(T) {
    const double nanoseconds = group.nanoseconds<T>(windows);
    share_each(pieces, nanoseconds, [&](int64_t piece) {
      const int64_t from = windows.count() * piece / pieces, to = windows.count() * (piece + 1) / pieces;
      const auto some_taps = [&](int64_t begin, int64_t end) {
        int64_t starts[block_windows];
        const int64_t tap = begin * row_unit, tap_count = std::min(end * row_unit, std::ssize(taps)) - tap;
        for (int64_t first = from; first < to; first += group.block()) {
          const int64_t count = std::min(group.block(), to - first);
          windows.find_starts(first, count, starts);
          const kernels::WindowProduct<T> product{.m = tap_count,
                                                  .n = group.out,
                                                  .k = count,
                                                  .a = raw<T>(images),
                                                  .a_rows = &taps[tap],
                                                  .a_columns = starts,
                                                  .b = {row_at<T>(values, first), out},
                                                  .c = row_at<T>(terms, piece),
                                                  .c_rows = &rows[tap],
                                                  .accumulate = first > from};
          group.multiply(product, group.in, group.out);
        }
      };
      share_sparingly(divide_up(std::ssize(taps), row_unit), nanoseconds / pieces, some_taps);
    });
  });
  return Internals::view(pieces > 1 ? reduce(kernels::Reduce::sum, terms, 1) : terms, shape);
}

}  // namespace xtape
