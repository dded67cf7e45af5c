#include <xtape/arrays.hpp>

#include "groups.hpp"

// The loop of a transposed convolution, and so of a convolution's gradient for its images.
namespace xtape {
namespace {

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

/// With a stride of 1, each pixel can instead collect from the windows that reach it, through the kernel
/// turned about. That stores each sum once, where spreading adds to it once for each tap.
Tensor Convolution::spread_by_collecting(const Tensor& values, const Tensor& weight,
                                         const Tensor& bias) const {
  const Shape& shape = weight.shape();
  const Shape result{windows.images[0], windows.images[1] - 2 * padding.height,
                     windows.images[2] - 2 * padding.width, windows.images[3]};
  const int64_t above = windows.dilation.height * (shape[0] - 1) - padding.height,
                left = windows.dilation.width * (shape[1] - 1) - padding.width;
  const int64_t below = result[1] + padding.height - windows.places.height,
                right = result[2] + padding.width - windows.places.width;
  const Tensor padded = pad(detach(values), {0, 0, left, right, above, below});
  const Tensor by_group = Internals::view(weight, {windows.taps(), shape[2], groups, shape[3] / groups});
  const Tensor turned = flatten(transpose(flip(by_group, {0}), 1, 3), 2);
  const Windows reaching(padded.shape(), result, {.kernel = windows.kernel, .dilation = windows.dilation});
  return Convolution{reaching, groups}.collect(padded, turned, bias);
}

Tensor Convolution::spread(const Tensor& values, const Tensor& weight, const Tensor& bias) const {
  // A group's sums are too short to hide the additions.
  if (groups > 1 && windows.stride == 1) return spread_by_collecting(values, weight, bias);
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
    share_ranges(images.size() / line, group.nanoseconds<T>(windows), [&](int64_t begin, int64_t end) {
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
            T* const run_start = raw<T>(images) + each * windows.dilation.width * channels;
            const kernels::WindowProduct<T> product{.m = reaching.count,
                                                    .n = run,
                                                    .k = group.out,
                                                    .a = raw<T>(values),
                                                    .a_rows = reaching.values.data(),
                                                    .a_columns = outputs.data(),
                                                    .b = {matrix, groups * run},
                                                    .c = run_start,
                                                    .c_rows = reaching.pixels.data(),
                                                    .accumulate = true};
            group.multiply(product, group.out, group.in);
          }
        }
      }
    });
  });
  return with_border(images, {-padding.height, -padding.width});
}

}  // namespace xtape
