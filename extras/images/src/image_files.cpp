#include <xtape/image_files.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include <xtape/check.hpp>
#include <xtape/detail/text.hpp>
#include <xtape/parallel.hpp>
#include <xtape/runtime.hpp>

#include "picture.hpp"

namespace xtape {
namespace data {
namespace {

/// The median height and width of a few images, within `longest_side`.
Shape usual_size(const std::filesystem::path& folder, const std::vector<std::string>& files,
                 int64_t longest_side) {
  const size_t count = std::min<size_t>(files.size(), 15);  // enough that an odd one out does not count
  std::vector<double> heights(count, 1), widths(count, 1);
  parallel_each(static_cast<int64_t>(count), [&](int64_t i) {
    try {
      const Picture picture = Picture::read_size(folder / files[i * files.size() / count]);
      heights[i] = picture.height, widths[i] = picture.width;
    } catch (const Error&) {  // it is named later, with any others
    }
  });
  std::ranges::sort(heights), std::ranges::sort(widths);
  const double height = heights[count / 2], width = widths[count / 2];
  const double scale = std::min(1.0, longest_side / std::max(height, width));
  return {std::max(1LL, std::llround(scale * height)), std::max(1LL, std::llround(scale * width))};
}

/// [files, height, width, 3]
PackedArray decode_all(const std::filesystem::path& folder, const std::vector<std::string>& files,
                       int64_t height, int64_t width, Notes& notes) {
  PackedArray all{{ElementType::unsigned_integer, 1}, {files.size(), height, width, Picture::channels}, {}};
  require(all.shape.elements() <= memory_limit(), folder.string(),
          "images {} would pass the memory limit of {} bytes", all.shape, memory_limit());
  all.bytes.resize(all.shape.elements());
  std::vector<std::string> faults(files.size());
  std::atomic<int64_t> resized = 0;
  parallel_each(std::ssize(files), [&](int64_t i) {
    try {
      const Picture picture = Picture::read(folder / files[i]);
      resized += picture.height != height || picture.width != width;
      std::memcpy(&all.bytes[i * all.shape.row_elements()], picture.resized(height, width).pixels.data(),
                  all.shape.row_elements());
    } catch (const Error& error) {
      faults[i] = fmt::format("\n  {}: {}", files[i], error.message());
    }
  });
  if (const auto readable = std::erase(faults, ""); readable < files.size())
    fail(ErrorCode::data, folder.string(), "cannot read {}; mend or remove:{}",
         counted(std::ssize(faults), "image"), fmt::format("{}", fmt::join(faults, "")));
  if (resized > 0)
    notes.push_back(fmt::format("scaled {} to {} by {} pixels", counted(resized, "image"), width, height));
  return all;
}

bool is_grey(const std::vector<std::byte>& colours) {
  for (size_t i = 0; i < colours.size(); i += Picture::channels)
    if (colours[i] != colours[i + 1] || colours[i] != colours[i + 2]) return false;
  return true;
}

void make_grey(PackedArray& images) {
  images.shape[-1] = 1;
  for (int64_t i = 0; i < images.shape.elements(); ++i) {
    const auto part = [&](int channel) {
      return std::to_integer<int>(images.bytes[Picture::channels * i + channel]);
    };
    images.bytes[i] =
        std::byte((299 * part(0) + 587 * part(1) + 114 * part(2) + 500) / 1000);  // ITU-R BT.601
  }
  images.bytes.resize(images.shape.elements());
  images.bytes.shrink_to_fit();
}

/// The first folder on each file's path.
std::vector<std::string> classes_of(const std::filesystem::path& folder,
                                    const std::vector<std::string>& files) {
  std::vector<std::string> labels;
  for (const std::string& file : files) {
    const std::string name = file.substr(0, file.find('/'));
    if (name == file)
      fail(ErrorCode::data, folder.string(),
           "{} is in no subfolder; put each class's images in one of their own", shown(file));
    if (find_invalid_utf8(name) != std::string::npos)
      fail(ErrorCode::data, folder.string(), "the name of the subfolder {} is not UTF-8", shown(name));
    if (plain_spelling(name) == "train" && std::ranges::count(file, '/') > 1) {
      fail(ErrorCode::data, folder.string(),
           "the classes seem to lie one level down, as in {}; give that folder, and any other as {}",
           shown(file), option("valid"));
    }
    labels.push_back(plain_spelling(name, Matching::exact_case));
  }
  return labels;
}

}  // namespace
}  // namespace data

std::vector<std::string> find_images(const std::filesystem::path& folder, Notes* notes) try {
  const std::set<std::string> endings{".png", ".jpg", ".jpeg", ".jpe", ".jfif"};
  std::vector<std::string> files, others;
  using Walk = std::filesystem::recursive_directory_iterator;
  for (Walk walk(folder, std::filesystem::directory_options::follow_directory_symlink); walk != Walk();
       ++walk) {
    const std::string name = walk->path().filename().string();
    if (name.starts_with('.') || name == "__MACOSX") {
      walk.disable_recursion_pending();
    } else if (!walk->is_directory()) {
      const bool is_image = endings.contains(data::plain_spelling(walk->path().extension().string()));
      (is_image ? files : others).push_back(walk->path().lexically_relative(folder).string());
    }
  }
  std::ranges::sort(files), std::ranges::sort(others);
  if (notes && !others.empty())
    notes->push_back(fmt::format("skipped {}, not named as PNG or JPEG: {}",
                                 data::counted(std::ssize(others), "file"), data::shown(others)));
  return files;
} catch (const std::filesystem::filesystem_error& error) {
  fail(ErrorCode::io, folder.string(), "{}", error.what());
}

DataSource read_images(const std::filesystem::path& folder, const ImageOptions& options, Notes* notes) {
  const Shape& shape = options.shape;
  require(shape.empty() ? options.longest_side > 0
                        : shape.size() == 3 && shape.elements() > 0 && (shape[2] == 1 || shape[2] == 3),
          "read_images", "expected a shape [height, width, 1 or 3], or a positive longest side; got {}",
          shape);
  Notes unread;
  Notes& said = notes ? *notes : unread;
  auto images = std::make_shared<Images>();
  images->files = find_images(folder, &said);
  if (images->files.empty()) fail(ErrorCode::data, folder.string(), "the folder holds no PNG or JPEG file");
  if (options.labelled) images->labels = data::classes_of(folder, images->files);
  const Shape size = shape.empty() ? data::usual_size(folder, images->files, options.longest_side) : shape;
  images->pixels = data::decode_all(folder, images->files, size[0], size[1], said);
  if (shape.empty() ? data::is_grey(images->pixels.bytes) : shape[2] == 1) data::make_grey(images->pixels);
  return {.data = folder, .images = std::move(images)};
}

}  // namespace xtape
