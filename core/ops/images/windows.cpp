#include "windows.hpp"

#include <numeric>

#include <xtape/arrays.hpp>

namespace xtape {
namespace {

void require_sound(const char* operation, const SlidingWindow& window, const Shape& images) {
  require_images(operation, images);
  require_size(operation, "the input's size", {images[1], images[2]});
  require_size(operation, "the kernel", window.kernel);
  require_size(operation, "the stride", window.stride);
  require_size(operation, "the padding", window.padding, 0);
  require_size(operation, "the dilation", window.dilation);
}

/// From the first tap to the last.
Size2d span_of(const SlidingWindow& window) {
  return {window.dilation.height * (window.kernel.height - 1) + 1,
          window.dilation.width * (window.kernel.width - 1) + 1};
}

}  // namespace

void require_images(const char* operation, const Shape& shape) {
  require(shape.size() == 4, operation, "expected images [B, H, W, C], got {}", shape);
}

void require_size(const char* operation, const char* name, Size2d size, int64_t least) {
  for (const int64_t each : {size.height, size.width}) {
    require(each >= least && each <= INT32_MAX, operation, "{} must be {} to {}, got {}", name, least,
            INT32_MAX, each);
  }
}

Shape SlidingWindow::slid_over(const char* operation, const Shape& images) const {
  require_sound(operation, *this, images);
  const Size2d span = span_of(*this), padded(images[1] + 2 * padding.height, images[2] + 2 * padding.width);
  require(
      span.height <= padded.height && span.width <= padded.width, operation,
      "the kernel spans {} x {}, but the input {} is only {} x {} with its padding; images are [B, H, W, C]",
      span.height, span.width, images, padded.height, padded.width);
  return {images[0], (padded.height - span.height) / stride.height + 1,
          (padded.width - span.width) / stride.width + 1, images[3]};
}

Shape SlidingWindow::pooled(const char* operation, const Shape& images) const {
  const Shape result = slid_over(operation, images);
  require(2 * padding.height <= kernel.height && 2 * padding.width <= kernel.width, operation,
          "the padding {} x {} is more than half of the kernel {} x {}", padding.height, padding.width,
          kernel.height, kernel.width);
  return result;
}

Shape SlidingWindow::spread_from(const char* operation, const Shape& images, Size2d output_padding) const {
  require_sound(operation, *this, images);
  require_size(operation, "output_padding", output_padding, 0);
  const auto extent = [&](int axis, int64_t Size2d::*side) {
    require(output_padding.*side < std::max(stride.*side, dilation.*side), operation,
            "output_padding must be less than the stride or the dilation, got {}", output_padding.*side);
    const int64_t whole = (images[axis] - 1) * stride.*side + span_of(*this).*side + output_padding.*side;
    require(whole > 2 * padding.*side, operation, "a padding of {} on each side leaves nothing of {} pixels",
            padding.*side, whole);
    return whole - 2 * padding.*side;
  };
  return {images[0], extent(1, &Size2d::height), extent(2, &Size2d::width), images[3]};
}

Tensor with_border(const Tensor& images, Size2d border, double value) {
  if (border == 0) return images;
  return pad(images, {0, 0, border.width, border.width, border.height, border.height}, value);
}

void Windows::find_starts(int64_t first, int64_t count, int64_t* starts) const {
  const int64_t height = images[1], line = images[2] * images[3], step = stride.width * images[3];
  const auto [down, across] = places;
  const int64_t image = first / across / down;
  int64_t y = first / across % down, x = first % across;
  int64_t start = (image * height + y * stride.height) * line + x * step;
  // How much further than a step it is from a row's last window to the next, and from an image's.
  const int64_t to_next_row = stride.height * line - across * step;
  const int64_t to_next_image = (height - down * stride.height) * line;
  for (int64_t i = 0; i < count; ++i, start += step) {
    starts[i] = start;
    if (++x < across) continue;
    x = 0, start += to_next_row;
    if (++y == down) y = 0, start += to_next_image;
  }
}

Offsets Windows::tap_offsets(int64_t channels) const {
  Offsets offsets(taps() * channels);
  auto next = offsets.begin();
  for (int64_t y = 0; y < kernel.height; ++y) {
    for (int64_t x = 0; x < kernel.width; ++x, next += channels)
      std::iota(next, next + channels, (y * dilation.height * images[2] + x * dilation.width) * images[3]);
  }
  return offsets;
}

/// [places, taps]: the pixel of an image that each tap reads.
Tensor Windows::pixel_numbers() const {
  const auto grid = [&](Size2d size, Size2d step) {
    const Tensor rows = arange(size.height, DType::int64) * (step.height * images[2]);
    return flatten(unsqueeze(rows, 1) + arange(size.width, DType::int64) * step.width);
  };
  return unsqueeze(grid(places, stride), 1) + grid(kernel, dilation);
}

Tensor Windows::patches_of(const Tensor& x) const {
  return flatten(index_select(flatten(x, 1, 2), 1, pixel_numbers()), 0, 1);
}

Tensor Windows::sum_of_patches(const Tensor& seen) const {
  const Tensor by_image = reshape(seen, {images[0], places.height * places.width * taps(), images[3]});
  return reshape(index_add(flatten(zeros(images, seen.dtype()), 1, 2), 1, flatten(pixel_numbers()), by_image),
                 images);
}

}  // namespace xtape
