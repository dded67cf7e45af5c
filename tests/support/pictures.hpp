// Image files for tests. Whoever includes this links xtape::images.
#pragma once

#include <png.h>

#include <filesystem>
#include <vector>

#include "testing.hpp"

namespace xtape::testing {

/// `format` is one of libpng's, such as PNG_FORMAT_GRAY. Makes the folders on the way.
inline void write_png(const std::filesystem::path& path, unsigned height, unsigned width, unsigned format,
                      const std::vector<uint8_t>& pixels) {
  create_directories(path.parent_path());
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.height = height, image.width = width, image.format = format;
  REQUIRE(pixels.size() == PNG_IMAGE_SIZE(image));
  REQUIRE(png_image_write_to_file(&image, path.c_str(), 0, pixels.data(), 0, nullptr) != 0);
}

}  // namespace xtape::testing
