#include "picture.hpp"

#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <memory>

#include <xtape/check.hpp>
#include <xtape/files.hpp>

namespace xtape::data {
namespace {

[[noreturn]] void refuse_picture(const std::string& reason) { throw Error(ErrorCode::data, reason); }

enum class Wanted { size, pixels };

Picture blank_picture(int64_t height, int64_t width) {
  constexpr int64_t most_pixels = 250'000'000;  // past any camera's, so that a false header allocates nothing
  if (height < 1 || width < 1 || height * width > most_pixels)
    refuse_picture(
        fmt::format("{} by {} pixels is outside the limit of 1 to {}", width, height, most_pixels));
  return {height, width, std::vector<uint8_t>(height * width * Picture::channels)};
}

Picture decode_png(const std::string& bytes, Wanted wanted) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  const std::unique_ptr<png_image, decltype(&png_image_free)> owner(&image, png_image_free);
  if (!png_image_begin_read_from_memory(&image, bytes.data(), bytes.size())) refuse_picture(image.message);
  if (wanted == Wanted::size) return {image.height, image.width};
  image.format = PNG_FORMAT_RGB;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // or 16 bits would be taken as linear light, and brightened
  Picture picture = blank_picture(image.height, image.width);
  const png_color behind{128, 128, 128};  // on grey, both dark and light drawings stay visible
  if (!png_image_finish_read(&image, &behind, picture.pixels.data(), 0, nullptr))
    refuse_picture(image.message);
  return picture;
}

/// A camera stores its sensor's rows, and notes in EXIF how they are to be mirrored and turned.
struct Orientation {
  bool transposed, from_right, from_bottom;
};

Orientation orientation_of(const unsigned char* jpeg, size_t size) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(exif_data_new_from_data(jpeg, size),
                                                                   exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  const int code =
      entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get())) : 1;
  return {.transposed = code >= 5 && code <= 8,
          .from_right = code == 2 || code == 3 || code == 7 || code == 8,
          .from_bottom = code == 3 || code == 4 || code == 6 || code == 7};
}

Picture upright(Picture stored, const Orientation& orientation) {
  const auto [transposed, from_right, from_bottom] = orientation;
  if (!transposed && !from_right && !from_bottom) return stored;
  Picture shown =
      transposed ? blank_picture(stored.width, stored.height) : blank_picture(stored.height, stored.width);
  for (int64_t pixel = 0; pixel < shown.height * shown.width; ++pixel) {
    int64_t row = pixel / shown.width, column = pixel % shown.width;
    if (transposed) std::swap(row, column);
    if (from_bottom) row = stored.height - 1 - row;
    if (from_right) column = stored.width - 1 - column;
    std::copy_n(&stored.pixels[(row * stored.width + column) * Picture::channels], Picture::channels,
                &shown.pixels[pixel * Picture::channels]);
  }
  return shown;
}

Picture decode_jpeg(const std::string& bytes, Wanted wanted) {
  const auto* jpeg = reinterpret_cast<const unsigned char*>(bytes.data());
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), tjDestroy);
  const auto check = [&](int status) {
    if (status != 0) refuse_picture(tjGetErrorStr2(decoder.get()));
  };
  int width = 0, height = 0, subsampling = 0, colours = 0;
  check(tjDecompressHeader3(decoder.get(), jpeg, bytes.size(), &width, &height, &subsampling, &colours));
  const Orientation orientation = orientation_of(jpeg, bytes.size());
  if (wanted == Wanted::size) return orientation.transposed ? Picture{width, height} : Picture{height, width};
  Picture picture = blank_picture(height, width);
  check(tjDecompress2(decoder.get(), jpeg, bytes.size(), picture.pixels.data(), width, 0, height, TJPF_RGB,
                      TJFLAG_LIMITSCANS));
  return upright(std::move(picture), orientation);
}

Picture decode_file(const std::filesystem::path& path, Wanted wanted) {
  const std::string bytes = read_file(path);
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes, wanted);
  if (bytes.starts_with("\xFF\xD8")) return decode_jpeg(bytes, wanted);
  refuse_picture(bytes.empty() ? "it is empty" : "it is neither PNG nor JPEG");
}

}  // namespace

Picture Picture::read(const std::filesystem::path& path) { return decode_file(path, Wanted::pixels); }

Picture Picture::read_size(const std::filesystem::path& path) { return decode_file(path, Wanted::size); }

Picture Picture::resized(int64_t new_height, int64_t new_width) const {
  if (new_height == height && new_width == width) return *this;
  Picture result = blank_picture(new_height, new_width);
  auto out = result.pixels.begin();
  for (int64_t y = 0; y < new_height; ++y) {
    const int64_t top = y * height / new_height, bottom = std::max(top + 1, (y + 1) * height / new_height);
    for (int64_t x = 0; x < new_width; ++x) {
      const int64_t left = x * width / new_width, right = std::max(left + 1, (x + 1) * width / new_width);
      std::array<int64_t, channels> totals{};
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column)
          for (int64_t c = 0; c < channels; ++c) totals[c] += pixels[(row * width + column) * channels + c];
      }
      const int64_t covered = (bottom - top) * (right - left);
      for (const int64_t total : totals) *out++ = (total + covered / 2) / covered;
    }
  }
  return result;
}

}  // namespace xtape::data
