#include <turbojpeg.h>

#include <xtape/image_files.hpp>

#include "pictures.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

std::vector<double> pixels_of(const TempFolder& folder, const ImageOptions& options = {}) {
  return values(read_images(folder.path(), options).images->pixels.unpack());
}

/// 16 rows of 32 pixels, black but for the upper left quarter, with this EXIF orientation.
std::string photograph(char orientation) {
  std::vector<uint8_t> grey(16 * 32);
  for (int row = 0; row < 8; ++row) std::fill_n(&grey[row * 32], 16, 255);
  tjhandle encoder = tjInitCompress();
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  tjCompress2(encoder, grey.data(), 32, 0, 16, TJPF_GRAY, &bytes, &size, TJSAMP_GRAY, 100, 0);
  std::string jpeg(bytes, bytes + size);
  tjFree(bytes), tjDestroy(encoder);
  using namespace std::string_literals;
  return jpeg.insert(2, "\xFF\xE1\0\x22"s + "Exif\0\0MM\0*\0\0\0\x08\0\x01"s + "\x01\x12\0\x03\0\0\0\x01\0"s +
                            orientation + std::string(6, 0));
}

}  // namespace

TEST_CASE("images of any size and form become one array, with their folders as classes") {
  const TempFolder folder;
  write_png(folder / "10/a.png", 1, 2, PNG_FORMAT_GRAY, {10, 20});
  write_png(folder / "10/deep/b.PNG", 1, 2, PNG_FORMAT_RGBA, {30, 30, 30, 255, 9, 9, 9, 0});
  write_png(folder / "7/misnamed.jpg", 2, 4, PNG_FORMAT_GRAY, {0, 2, 50, 50, 4, 6, 70, 70});
  folder.write("7/._misnamed.jpg", "a Mac's companion file");
  folder.write("7/drawing.gif", "GIF89a");
  Notes notes;
  const DataSource source = read_images(folder.path(), {}, &notes);
  CHECK(source.images->pixels.shape == Shape{3, 1, 2, 1});
  CHECK(pixels_of(folder) == std::vector<double>{10, 20, 30, 128, 3, 60});
  CHECK(notes.at(0).find("drawing.gif") != std::string::npos);
  const Prepared data = prepare(source, {.valid_fraction = 0});
  CHECK(data.encoding.classes == std::vector<std::string>{"10", "7"});
  CHECK(values(data.train.gather(0, 3).y) == std::vector<double>{0, 0, 1});

  remove_all(folder / "10");
  const auto labels = [&] {
    return read_examples(read_images(folder.path(), {.shape = {1, 2, 1}}), data.encoding, {}, notes)
        .gather(0, 1)
        .y;
  };
  CHECK(labels().item() == 1);
  write_png(folder / "new/red.png", 1, 1, PNG_FORMAT_RGB, {200, 0, 0});
  CHECK_FAILS(labels(), "E_DATA", "new", "unseen");
  CHECK(pixels_of(folder, {.shape = {1, 1, 1}}).back() == 60);
  CHECK(pixels_of(folder, {.longest_side = 1}) == std::vector<double>{32, 32, 32, 200, 0, 0});
}

TEST_CASE("a photograph is read the way up that EXIF says") {
  const int bright_quarter[] = {0, 1, 3, 2, 0, 1, 3, 2};  // in reading order, for orientations 1 to 8
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const TempFolder folder;
    folder.write("p.jpg", photograph(orientation));
    const Tensor quarters =
        read_images(folder.path(), {.shape = {2, 2, 1}, .labelled = false}).images->pixels.unpack();
    CHECK(argmax(quarters).item() == bright_quarter[orientation - 1]);
    CHECK(read_images(folder.path(), {.labelled = false}).images->pixels.shape[1] ==
          (orientation < 5 ? 16 : 32));
  }
}

TEST_CASE("every image that cannot be read is named") {
  const TempFolder folder;
  CHECK_FAILS(pixels_of(folder), "E_DATA", "no PNG or JPEG");
  write_png(folder / "a/good.png", 1, 1, PNG_FORMAT_GRAY, {1});
  folder.write("a/cut.png", read_file(folder / "a/good.png").substr(0, 45));
  folder.write("a/cut.jpg", photograph(1).substr(0, photograph(1).size() - 12));
  folder.write("a/page.jpg", "<html>");
  CHECK_FAILS(pixels_of(folder), "E_DATA", "3 images", "a/cut.png", "a/cut.jpg", "a/page.jpg");
  folder.write("loose.png", "");
  CHECK_FAILS(pixels_of(folder), "loose.png", "subfolder");
}
