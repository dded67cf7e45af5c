// A folder of PNG and JPEG files as data. Link xtape::images.
#pragma once

#include <xtape/examples.hpp>

namespace xtape {

struct ImageOptions {
  /// [height, width, channels], with 1 or 3 channels. By default the images' usual size, and 1 if all are
  /// grey.
  Shape shape = {};
  /// Without a `shape`, larger images are scaled down to this many pixels a side: detail costs time.
  int64_t longest_side = 64;
  /// Whether each image must be in a subfolder, which names its class.
  bool labelled = true;
};

/// Decodes every image below `folder`, in order of name, for `prepare` or a Model. E_DATA names the files
/// that cannot be read.
DataSource read_images(const std::filesystem::path& folder, const ImageOptions& options = {},
                       Notes* notes = nullptr);

/// The files that it would decode, relative to `folder`.
std::vector<std::string> find_images(const std::filesystem::path& folder, Notes* notes = nullptr);

}  // namespace xtape
