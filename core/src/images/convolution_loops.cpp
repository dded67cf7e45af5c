#include "convolution_loops.hpp"

#include <bit>

#include "loops/fold.hpp"
#include "loops/map.hpp"
#include "loops/product.hpp"

namespace xtape {
namespace {

/// Threads divide rows in multiples of this, which is whole tiles of either height.
constexpr int64_t row_unit = 18;
/// Windows that go to the kernel at once: enough to pay for packing the weights, while their pixels stay in
/// L2.
constexpr int64_t block_windows = 14 * row_unit;

/// 0, step, 2 · step, ...
Offsets multiples(int64_t count, int64_t step) {
  Offsets offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets;
}

/// How a convolution's channels fall into groups.
struct Groups {
  Groups(const Convolution& convolution, int64_t all_out)
      : count(convolution.groups), in(convolution.windows.images.back() / count), out(all_out / count) {}

  /// Runs a product for each group, whose operands lie `a_step` and `c_step` after those of the one before.
  template <class T>
  void multiply(kernels::WindowProduct<T> p, int64_t a_step, int64_t c_step) const {
    if (depthwise()) {
      p.n = count;
      return float_loops<T>().channel_product(p);
    }
    for (int64_t group = 0; group < count; ++group) {
      float_loops<T>().window_product(p, static_cast<T*>(product_scratch()));
      p.a += a_step;
      p.b.data += p.n;
      p.c += c_step;
      if (p.bias) p.bias += p.n;
    }
  }
  /// One channel to a group: the groups then go side by side in the SIMD lanes.
  bool depthwise() const { return in == 1 && out == 1 && count > 1; }

  /// Windows to take at once. A depthwise product does so little with each number that it needs them in L1.
  int64_t block() const {
    constexpr int64_t cached_elements = 2048;
    return depthwise() ? std::clamp(cached_elements / count, row_unit, block_windows) : block_windows;
  }

  template <class T>
  double nanoseconds(const Windows& windows) const {
    return (depthwise() ? 1 : count) *
           cost::product<T>(windows.count(), depthwise() ? count : out, windows.taps() * in);
  }

  int64_t count, in, out;
};

/// The windows that reach some rows of the images with one row of the kernel.
struct Reaching {
  int64_t count = 0;
  Offsets values, pixels;  // where each window's values are, and where that row of it starts

  /// The rows are counted through the whole batch.
  void find(const Windows& windows, int64_t out, int64_t first_row, int64_t last_row, int64_t kernel_row) {
    const int64_t height = windows.images[1], channels = windows.images[3],
                  line = windows.images[2] * channels;
    const auto [down, across] = windows.places;
    values.resize((last_row - first_row) * across);
    pixels.resize(values.size());
    int64_t rows = 0;
    for (int64_t image = first_row / height; image * height < last_row; ++image) {
      const int64_t top = image * height + kernel_row * windows.dilation.height,
                    stride = windows.stride.height;
      const int64_t end = std::min(divide_up(last_row - top, stride), down);
      for (int64_t y = std::max<int64_t>(divide_up(first_row - top, stride), 0); y < end; ++y) {
        values[rows] = (image * down + y) * across * out;
        pixels[rows++] = (top + y * stride) * line;
      }
    }
    // Column by column, since a window that overlaps the one before it has to wait for that one's stores.
    count = rows * across;
    const int64_t step = windows.stride.width * channels;
    for (int64_t i = rows; i < count; ++i) {
      values[i] = values[i - rows] + out;
      pixels[i] = pixels[i - rows] + step;
    }
  }
};

}  // namespace

Tensor Convolution::collect(const Tensor& images, const Tensor& weight, const Tensor& bias) const {
  const int64_t out = weight.shape().back();
  const Groups group(*this, out);
  const Offsets taps = windows.tap_offsets(group.in), rows = multiples(block_windows, out);
  Tensor values = empty(windows.result(out), images.dtype());
  with_float(images.dtype(), [&]<class T>(T) {
    parallel_for(divide_up(windows.count(), row_unit), group.nanoseconds<T>(windows),
                 [&](int64_t begin, int64_t end) {
                   int64_t starts[block_windows];
                   const int64_t last = std::min(end * row_unit, windows.count());
                   for (int64_t first = begin * row_unit; first < last; first += group.block()) {
                     const int64_t count = std::min(group.block(), last - first);
                     windows.find_starts(first, count, starts);
                     group.multiply<T>({count,
                                        group.out,
                                        std::ssize(taps),
                                        raw<T>(images),
                                        starts,
                                        taps.data(),
                                        {raw<T>(weight), out},
                                        row_at<T>(values, first),
                                        rows.data(),
                                        raw<T>(bias)},
                                       group.in, group.out);
                   }
                 });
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
    parallel_each(pieces, nanoseconds, [&](int64_t piece) {
      const int64_t from = windows.count() * piece / pieces, to = windows.count() * (piece + 1) / pieces;
      parallel_for(divide_up(std::ssize(taps), row_unit), nanoseconds / pieces,
                   [&](int64_t begin, int64_t end) {
                     int64_t starts[block_windows];
                     const int64_t tap = begin * row_unit,
                                   tap_count = std::min(end * row_unit, std::ssize(taps)) - tap;
                     for (int64_t first = from; first < to; first += group.block()) {
                       const int64_t count = std::min(group.block(), to - first);
                       windows.find_starts(first, count, starts);
                       group.multiply<T>({tap_count,
                                          group.out,
                                          count,
                                          raw<T>(images),
                                          &taps[tap],
                                          starts,
                                          {row_at<T>(values, first), out},
                                          row_at<T>(terms, piece),
                                          &rows[tap],
                                          nullptr,
                                          first > from},
                                         group.in, group.out);
                     }
                   });
    });
  });
  return Internals::view(pieces > 1 ? fold(kernels::Fold::sum, terms, 1) : terms, shape);
}

Tensor Convolution::spread(const Tensor& values, const Tensor& weight, const Tensor& bias) const {
  const int64_t out = values.shape().back(), channels = windows.images[3],
                line = windows.images[2] * channels;
  const Groups group(*this, out);
  // Taps that lie side by side in memory are one run, which fills the SIMD lanes even with few channels.
  const int64_t run_taps = groups == 1 && windows.dilation.width == 1 ? windows.kernel.width : 1;
  const int64_t runs = windows.kernel.width / run_taps, run = run_taps * group.in;
  // A matrix [out / groups, groups · run] for each run of each row of the kernel.
  const Tensor matrices =
      permute(Internals::view(weight, {windows.kernel.height * runs, run, groups, group.out}), {0, 3, 2, 1});
  const Offsets outputs = multiples(group.out, 1);
  const Tensor biases = bias.defined() ? broadcast_to(detach(bias), {windows.images[2], channels}) : Tensor();
  const int64_t block_rows = divide_up(group.block(), windows.places.width) * windows.stride.height;

  Tensor images = empty(windows.images, values.dtype());
  with_float(values.dtype(), [&]<class T>(T) {
    // Windows overlap, so a thread takes rows of the images, and whatever part of a window reaches those.
    parallel_for(images.size() / line, group.nanoseconds<T>(windows), [&](int64_t begin, int64_t end) {
      Reaching reaching;
      for (int64_t first = begin; first < end; first += block_rows) {
        const int64_t last = std::min(first + block_rows, end);
        T* const block = raw<T>(images) + first * line;
        if (!biases.defined()) std::fill_n(block, (last - first) * line, 0);
        for (int64_t row = 0; biases.defined() && row < last - first; ++row)
          std::copy_n(raw<T>(biases), line, block + row * line);
        for (int64_t kernel_row = 0; kernel_row < windows.kernel.height; ++kernel_row) {
          reaching.find(windows, out, first, last, kernel_row);
          for (int64_t each = 0; each < runs; ++each) {
            const T* const matrix = raw<T>(matrices) + (kernel_row * runs + each) * run * out;
            group.multiply<T>({reaching.count,
                               run,
                               group.out,
                               raw<T>(values),
                               reaching.values.data(),
                               outputs.data(),
                               {matrix, groups * run},
                               raw<T>(images) + each * windows.dilation.width * channels,
                               reaching.pixels.data(),
                               nullptr,
                               true},
                              group.out, group.in);
          }
        }
      }
    });
  });
  return images;
}

}  // namespace xtape
