// Time series, text and arrays.
#include <cmath>

#include "samples.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

/// The level on day i is 100 + i, so that every value tells its time.
std::string day_line(int i) { return fmt::format("2024-{:02}-{:02},{}", i / 31 + 7, i % 31 + 1, 100 + i); }
const std::string levels = lines_of("day,level", 50, day_line);
const DataOptions windowed{.targets = {"level"}, .window = 4, .horizon = 2, .valid_fraction = 0.2};

DataSource in_memory(const Tensor& x, const Tensor& y, const Tensor& lengths = {}) {
  return {.tensors = {x, y, lengths}};
}

}  // namespace

TEST_CASE("no value from after its origin reaches a window") {
  const Prepared data = prepared(levels, windowed);
  CHECK(data.encoding.input == Shape{-1, 4, 4});  // the level, and the date's trend and week
  CHECK(data.encoding.output_names() == std::vector<std::string>{"level+1", "level+2"});
  const auto first_of = [&](const Dataset& examples) { return examples.gather(std::vector<int64_t>{0}); };
  CHECK(near(data.encoding.decode(slice(first_of(data.train).x, 2, 0, 1)), {100, 101, 102, 103}));
  CHECK(near(data.encoding.decode(first_of(data.train).y), {104, 105}));
  CHECK(near(data.encoding.decode(amax(everything(data.train).y, {}, true)), {139}));
  CHECK(near(data.encoding.decode(first_of(data.valid).y), {140, 141}));
  CHECK(near(data.encoding.decode(data.encoding.guess(first_of(data.valid), DType::float32)), {139, 139}));

  // Another future changes neither training, nor the window that forecasts it.
  const Prepared other = prepared(replaced(levels, ",14", ",-9"), windowed);
  CHECK(same_bits(everything(other.train).x, everything(data.train).x));
  CHECK(same_bits(everything(other.train).y, everything(data.train).y));
  CHECK(same_bits(first_of(other.valid).x, first_of(data.valid).x));
}

TEST_CASE("a series is put in the order of time") {
  const Prepared reference = prepared(levels, windowed);
  CHECK(same_examples(prepared(lines_of("day,level", 50, [](int i) { return day_line(49 - i); }), windowed),
                      reference));
  CHECK(same_examples(
      prepared(lines_of("day,level", 50, [](int i) { return day_line(i * 7 % 50); }), windowed), reference));
  const auto years = [](int first, int step) {
    return lines_of("year,level", 50, [=](int i) { return fmt::format("{0},{0}.5", first + step * i); });
  };
  CHECK(same_examples(prepared(years(1999, -1), windowed), prepared(years(1950, 1), windowed)));
  CHECK_FAILS(prepared(levels + day_line(3), windowed), "E_DATA", "line 52", "repeated time", "line 5");
  CHECK_FAILS(prepared(levels + ",7", windowed), "E_DATA", "line 52");
  CHECK_FAILS(prepared(levels, {.targets = {"level"}, .window = 45}), "E_DATA", "`window = 45`");
  CHECK(noted(prepared(levels + day_line(60), windowed).notes, {"1 gap", "lines 51 and 52"}));
}

TEST_CASE("a row with no target still counts as history") {
  const Prepared data = prepared(replaced(levels, ",110", ","), windowed);
  CHECK(data.train.rows() == prepared(levels, windowed).train.rows() - 2);
  const Batch after = data.train.gather(std::vector<int64_t>{5});
  CHECK(near(data.encoding.decode(after.y), {111, 112}));
  CHECK(near(data.encoding.decode(slice(after.x, 2, 0, 1)), {107, 108, 109, 109}));
}

TEST_CASE("a series' forecasts stand in the file's order, and wait for a full window") {
  const Model model = model_for(prepared(levels, windowed).encoding, "flatten(); linear()");
  const std::vector<double> forward = values(model.predict(table_of(levels)));
  const std::string newest_first = lines_of("day,level", 50, [](int i) { return day_line(49 - i); });
  const std::vector<double> backward = values(model.predict(table_of(newest_first)));
  for (size_t i = 0; i < 50; ++i) {
    CHECK(std::isnan(forward[2 * i]) == (i < 3));
    CHECK((i < 3 ? std::isnan(backward[2 * (49 - i)]) : backward[2 * (49 - i)] == Approx(forward[2 * i])));
  }
  CHECK(csv_of(model, lines_of("day,level", 2, day_line)) == "level+1,level+2,day+1,day+2\n,,,\n,,,\n");
}

TEST_CASE("text is read as code points, and validated on its end") {
  const Prepared data = prepared(
      "\xEF\xBB\xBF"
      "abé\r\nabé\r\nba",
      {.context = 3, .valid_fraction = 0.2});
  CHECK(data.encoding.classes == std::vector<std::string>{"\n", "a", "b", "é"});
  const Batch first = data.train.gather(std::vector<int64_t>{0}), valid = everything(data.valid);
  CHECK(values(first.x) == std::vector<double>{1, 2, 3});
  CHECK(values(first.y) == std::vector<double>{2, 3, 0});
  CHECK(data.train.rows() == 5);
  CHECK(values(valid.y) == std::vector<double>{2, 1, -100});
  CHECK(values(data.encoding.encode_text("éa")) == std::vector<double>{3, 1});
  CHECK_FAILS(data.encoding.encode_text("a€"), "E_DATA", "€", "U+20AC");
  CHECK_FAILS(prepared("abc", {.context = 8}), "E_DATA", "`context = 8`");
  CHECK_FAILS(prepared("ab\ncaf\xE9 abc", {.context = 2}), "E_DATA", "line 2", "`encoding =");
}

TEST_CASE("one-axis integer labels are classes, and others are numbers") {
  const Tensor x({1.0, 10.0, 3.0, 30.0}, {2, 2});
  const Prepared classes = prepare(in_memory(x, Tensor({7, -1}, {2})), {.valid_fraction = 0});
  CHECK(classes.encoding.classes == std::vector<std::string>{"-1", "7"});
  CHECK(near(everything(classes.train).x, {-1, -1, 1, 1}));
  CHECK(same_bits(everything(classes.train).y, Tensor({1, 0}, {2})));
  Notes notes;
  CHECK_FAILS(read_examples(in_memory(x, Tensor({7, 2}, {2})), classes.encoding, {}, notes), "E_DATA",
              "unseen label 2");
  CHECK_FAILS(read_examples(in_memory(ones({2, 3}), Tensor({7, 7}, {2})), classes.encoding, {}, notes),
              "E_DATA", "[2, 3]");

  const Prepared numbers = prepare(in_memory(x, Tensor({7.0, -1.0}, {2})), {.valid_fraction = 0});
  CHECK(near(numbers.encoding.decode(everything(numbers.train).y), Tensor({7.0, -1.0}, {2, 1})));
  CHECK(model_for(numbers.encoding).predict(x).shape() == Shape{2});
  CHECK_FAILS(prepare(in_memory(x, ones({3})), {}), "E_DATA", "labels have 3 rows", "2 rows");
  CHECK_FAILS(prepare(in_memory(x, Tensor({1.0, double{NAN}}, {2})), {}), "E_DATA", "row 1", "finite");
}

TEST_CASE("labels are classes if they recur, and amounts if they do not") {
  const auto classes = [](int64_t rows, auto label) {
    std::vector<decltype(label(0))> labels;
    labels.reserve(rows);
    for (int64_t i = 0; i < rows; ++i) labels.push_back(label(i));
    return prepare(in_memory(randn({rows, 2}), Tensor(labels, {rows})), {}).encoding.classes.size();
  };
  CHECK(classes(1000, [](int64_t i) { return i * i % 9973; }) == 0);
  CHECK(classes(30000, [](int64_t i) { return i % 2500; }) == 0);
  CHECK(classes(600, [](int64_t i) { return i % 150 * 7; }) == 0);
  CHECK(classes(600, [](int64_t i) { return i % 150; }) == 150);
  CHECK(classes(600, [](int64_t i) { return i % 50 * 7; }) == 50);
  CHECK(classes(50, [](int64_t i) { return i % 2 * 1.0; }) == 2);
  CHECK(classes(50, [](int64_t i) { return i % 2 - 0.5; }) == 2);
  CHECK(classes(50, [](int64_t i) { return i % 3 * 1.0; }) == 0);
}

TEST_CASE("a wild value in an array changes no scale") {
  const Tensor x = rand({500, 2}, DType::float64), y = rand({500}, DType::float64);
  const Prepared clean = prepare(in_memory(x.clone(), y.clone()), {.valid_fraction = 0});
  x.mutable_data<double>()[7] = 1e8, y.mutable_data<double>()[20] = -1e8;
  const Prepared wild = prepare(in_memory(x, y), {.valid_fraction = 0});
  CHECK(wild.encoding.inputs[1].scale == Approx(clean.encoding.inputs[1].scale).epsilon(0.01));
  CHECK(wild.encoding.targets[0].scale == Approx(clean.encoding.targets[0].scale).epsilon(0.01));
  CHECK(wild.train.rows() == 499);
  CHECK(noted(wild.notes, {"1 value far outside", "1e+08"}));
  CHECK(noted(wild.notes, {"skipped 1 row", "row 20"}));
}

TEST_CASE("two-digit years and weeks keep a series in order") {
  const auto years = [](const char* format) {
    return lines_of("day,level", 42,
                    [=](int i) { return fmt::format(fmt::runtime(format), 55 + i, i * 5 % 7); });
  };
  CHECK(same_examples(prepared(years("31/01/{},{}"), windowed), prepared(years("19{}-01-31,{}"), windowed)));
  DataOptions weekly = windowed;
  weekly.table.date_format = "%Y-W%W";
  const std::string weeks =
      lines_of("week,level", 40, [](int i) { return fmt::format("2024-W{:02},{}", i + 1, i % 7); });
  const std::string serials =
      lines_of("sold,level", 40, [](int i) { return fmt::format("{},{}", 45292 + 7 * i, i % 7); });
  const Prepared data = prepared(serials, windowed);
  CHECK(data.encoding.time.date_format == "serial");
  CHECK(same_examples(prepared(weeks, weekly), data));
}

TEST_CASE("padding counts for nothing") {
  const Tensor lengths({1, 2}, {2});
  const DataOptions options{.classify = true, .valid_fraction = 0};
  const Prepared ids =
      prepare(in_memory(Tensor({4, -9, 2, 3}, {2, 2}), Tensor({5, 99, 6, 5}, {2, 2}), lengths), options);
  CHECK(ids.encoding.vocabulary == 5);
  CHECK(ids.encoding.output == Shape{-1, 2, 2});
  CHECK(values(everything(ids.train).x) == std::vector<double>{4, 0, 2, 3});
  CHECK(values(everything(ids.train).y) == std::vector<double>{0, -100, 1, 0});

  const Tensor x({1.0, double{NAN}, 2.0, 3.0}, {2, 2, 1});
  const Prepared numbers = prepare(in_memory(x, Tensor({0, 1}, {2}), lengths), options);
  CHECK(near(everything(numbers.train).x, {-std::sqrt(1.5), 0, 0, std::sqrt(1.5)}));
  CHECK_FAILS(prepare(in_memory(x, Tensor({0, 1}, {2}), Tensor({1, 3}, {2})), options), "E_DATA", "length 3");
  CHECK_FAILS(prepare(in_memory(x, ones({2, 2}), lengths), {}), "E_DATA", "[N, T, 1]");
}

TEST_CASE("an image's bytes share one scale") {
  const TempFolder folder;
  write_npy(folder / "labels.npy", Tensor({0, 1}, {2}));
  const Prepared data =
      prepare({fixture("core/files/fixtures/pixels.idx.gz"), folder / "labels.npy"}, {.valid_fraction = 0});
  CHECK(data.encoding.vocabulary == 0);
  REQUIRE(data.encoding.inputs.size() == 1);
  CHECK(data.encoding.inputs[0].mean == Approx(265.0 / 6));
  const Tensor pixels({0.0, 1.0, 2.0, 3.0, 4.0, 255.0}, {2, 3});
  CHECK(near(everything(data.train).x, values((pixels - mean(pixels)) / sqrt(var(pixels, {}, false, 0)))));
}

TEST_CASE("prepared examples have a checksum of their content, with a fitted or a given encoding") {
  const TempFolder folder;
  const auto check = [](const DataSource& source, const DataSource& other, const DataOptions& options) {
    const Prepared fitted = prepare(source, options), given = prepare(source, options, &fitted.encoding);
    CHECK(given.train.checksum() == fitted.train.checksum());
    CHECK(given.valid.checksum() == fitted.valid.checksum());
    CHECK(prepare(other, options, &fitted.encoding).train.checksum() != fitted.train.checksum());
  };
  const auto check_change = [&](const std::string& text, const char* from, const char* to,
                                const DataOptions& options) {
    check({folder.write("a", text)}, {folder.write("b", replaced(text, from, to))}, options);
  };
  check_change(bicycles(), "7.25,1,", "7.5,1,", {.targets = {"price"}});
  check_change(bicycles(), "1,steel", "1,alloy", {.targets = {"price"}});
  check_change(bicycles(), "1000.5", "1000.75", {.targets = {"price"}});
  check_change(levels, ",110", ",111", windowed);
  check_change(levels, ",110", ",111", {.context = 4});
  const Tensor x = randn({20, 2}), y = randn({20});
  check(in_memory(x, y), in_memory(x + 1, y), {});
  check(in_memory(x, y), in_memory(x, y + 1), {});
}
