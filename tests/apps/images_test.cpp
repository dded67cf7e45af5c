#include "pictures.hpp"
#include "program.hpp"

using namespace xtape::testing;

TEST_CASE("a folder of images is trained on, scored and predicted") {
  const Workplace place;
  for (int i = 0; i < 32; ++i) {
    const bool across = i % 2 == 0;
    std::vector<uint8_t> stripe(16 * 16);
    for (int at = 0; at < 16; ++at) stripe[across ? i / 2 * 16 + at : at * 16 + i / 2] = 255;
    write_png(place / ((across ? "lines/across/" : "lines/down/") + std::to_string(i) + ".png"), 16, 16,
              PNG_FORMAT_GRAY, stripe);
  }
  CHECK(contains(place.must("train lines/ --steps 60").err, "conv2d"));
  CHECK(place.must("eval runs/lines-1 lines --json").json()["accuracy"] > 0.9);
  const auto rows = lines_of(place.must("predict runs/lines-1 lines/down").out);
  CHECK(rows.size() == 17);
  CHECK(rows.at(0).starts_with("file,"));
  CHECK(rows.at(1).starts_with("1.png,down,"));
  place.must("resume runs/lines-1");
  place.write("lines/down/bad.png", "no image");
  CHECK(place.xtape("train lines").ended(1, {"E_DATA", "down/bad.png"}));
}
