#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace xtape::data {

/// One decoded image: rows of red, green and blue bytes.
struct Picture {
  static constexpr int64_t channels = 3;
  int64_t height = 0, width = 0;
  std::vector<uint8_t> pixels = {};

  /// PNG or JPEG, whatever the file's ending, and the way up that a viewer shows it.
  static Picture read(const std::filesystem::path& path);
  /// The same with no pixels, which is far quicker.
  static Picture read_size(const std::filesystem::path& path);
  /// Each new pixel is the mean of the old ones that it covers.
  Picture resized(int64_t new_height, int64_t new_width) const;
};

}  // namespace xtape::data
