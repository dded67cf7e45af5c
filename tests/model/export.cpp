// Exported headers, compiled and run.
#include <cstdlib>
#include <sstream>

#include <fmt/ranges.h>

#include "exportable.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

constexpr const char* program = R"(
#include "table.hpp"
#include "classes.hpp"
#include "series.hpp"
#include "sales.hpp"
#include "arrays.hpp"
#include "ids.hpp"
#include "cells.hpp"
#include "old.hpp"
#include <cstdio>

void show(double value) { std::printf("%.17g\n", value); }

int main() {
  table::Output price;
  for (const table::Input& input : {table::Input{9.5, 3, " Steel", 19730}, table::Input{1e9, table::missing, "wood"}}) {
    table::predict(input, price);
    show(price.price);
  }
  my::classes::Input input;
  input.column_class = 9.5, input.column = 3, input.column_2_x = 1200;
  my::classes::Output frame;
  my::classes::predict(input, frame);
  for (double p : frame.probabilities) show(p);
  show(frame.label == my::classes::classes[frame.index] && my::classes::classes[0] == "*/ \"\\?\?/\n\303\251");
  series::Output level;
  series::predict({{{3}, {4.5}}}, level);
  show(level.level_1), show(level.level_2);
  series::State window;
  for (double next : {8.0, 3.0, 4.5}) show(series::step(window, {next}, level));
  show(level.level_1), show(level.level_2);
  sales::Input window_of_sales;
  const double sold[] = {sales::missing, 40, sales::missing, 7};
  for (int i = 0; i < 4; ++i) {
    sales::Row& row = window_of_sales[i];
    row.sales = sold[i], row.missing = std::sin(2 * i), row.missing_2 = std::sin(2 * i + 1);
  }
  sales::Output ahead;
  sales::predict(window_of_sales, ahead);
  show(ahead.sales_1), show(ahead.sales_2);
  arrays::Output y;
  arrays::predict({1, 2, 3, 4, 5, -60}, y);
  for (double value : y) show(value);
  ids::Output z;
  ids::predict({4, 0}, z);
  for (double value : z) show(value);
  for (std::string_view cell : {CELLS}) {
    cells::Output now;
    cells::predict({cell, cell, cell}, now);
    show(now.y);
  }
  for (std::string_view cell : {CELLS}) {
    old::Output before;
    old::predict({cell, cell, 30, 40, "a"}, before);
    show(before.y);
  }
})";

constexpr const char* stepping_program = R"(
#include <cstdio>

template <class Values>
void show(const Values& values) {
  for (double value : values) std::printf("%.17g\n", value);
}
#define PREDICT Output output; predict(input, output); show(output)
#define STEP \
  State state; \
  StepInput next; \
  StepOutput answer; \
  for (auto at = input.begin(); at != input.end(); at += next.size()) { \
    std::copy_n(at, next.size(), next.begin()); \
    if (step(state, next, answer)) show(answer); \
  }

static_assert(language::max_steps == 20 && causal::max_steps == INT64_MAX);

int main() {
CALLS
})";

/// The numbers that a program prints. It must compile without a warning, and never allocate.
Tensor compiled_and_run(const TempFolder& folder, const std::string& text, const std::string& flags) {
  folder.write("main.cpp", text);
  const std::string commands = fmt::format(
      "cd '{0}' && '{1}' -std=c++17 {2} -Wall -Wextra -Wpedantic -Werror -fno-exceptions -c main.cpp && "
      "! nm -uC main.o | grep -E 'operator new|alloc' && '{1}' main.o -o main && ./main > out",
      folder.path().string(), XTAPE_COMPILER, flags);
  REQUIRE(std::system(commands.c_str()) == 0);
  std::istringstream printed(xtape::read_file(folder / "out"));
  const std::vector<double> numbers(std::istream_iterator<double>(printed), {});
  return {numbers, {numbers.size()}};
}

/// The fragment of C++ in the manual, which needs an exported header to compile.
std::string manuals_step_loop() {
  const std::string page = xtape::read_file(fixture("../docs/deploy.md")), opening = "```c++\n";
  const std::string from_there = page.substr(page.find(opening)).substr(opening.size());
  return from_there.substr(0, from_there.find("```"));
}

/// Spellings that a header and `predict` might read differently.
const std::vector<std::string> cells = {"",
                                        "NA",
                                        "na",
                                        "N/A",
                                        "null",
                                        "EU",
                                        " eu\t",
                                        "\u00A0Évry",
                                        "évry",
                                        "E\u0301VRY",
                                        "Evry",
                                        "ＥＵ",
                                        "Vi\u1EC7t Nam",
                                        "Viê\u0323t\u00A0 nam",
                                        "STRASSE",
                                        "straße",
                                        "a b",
                                        "a\u00A0b",
                                        "hid",
                                        "hId",
                                        "HID",
                                        "12",
                                        "12.0",
                                        "12.00",
                                        "3.1",
                                        "3.10",
                                        "3E2",
                                        "300",
                                        "007",
                                        "1234567890123456789",
                                        "ΟΔΌΣ",
                                        "東京",
                                        "京",
                                        "\U0001F600",
                                        std::string(200, 'x')};

}  // namespace

TEST_CASE("an exported header compiles alone, never allocates and agrees with its model") {
  const TempFolder folder;
  std::vector<double> expected;
  const auto add = [&](const Model& model, const std::string& file, const std::string& name,
                       const Tensor& predictions) {
    folder.write(file, model.export_header(name));
    for (double value : values(predictions)) expected.push_back(value);
  };

  const std::string dated = lines_of("weight,gears,frame,sold,price", 30, [](int i) {
    return fmt::format("{}.5,{},{},2024-01-{},{}", i % 9, i % 7 ? std::to_string(i % 4) : "",
                       i % 2 ? "steel" : "alloy", i + 1, 900 + i);
  });
  const Model table =
      shaken(prepared(dated).encoding,
             "linear(37); batch_norm(); residual(layer_norm(), feed_forward(70), dropout()); rms_norm();"
             "swiglu(5); feed_forward(4, activation='gelu_sigmoid', bias=False); gelu_tanh(); relu();"
             "linear(6, bias=False); silu(); sigmoid(); tanh(); linear()");
  add(table, "table.hpp", "table",
      table.predict(table_of("weight,gears,frame,sold\n9.5,3,steel,2024-01-08\n1e9,,wood,\n")));

  const std::string awkward = replaced(bicycles("class,цена\\,frame,2 x"), "steel", "\"*/ \"\"\\?\?/\né\"");
  const Model classes = shaken(prepared(awkward, {.targets = {"frame"}}).encoding, "linear()");
  add(classes, "classes.hpp", "my::classes", classes.predict(Tensor({9.5, 3.0, 1200.0}, {1, 3})));
  expected.push_back(1);

  const std::string levels = lines_of("level", 30, [](int i) { return std::to_string(i % 7); });
  const Model series = shaken(prepared(levels, {.targets = {"level"}, .window = 2, .horizon = 2}).encoding,
                              "linear(3); layer_norm(); flatten(); linear()");
  add(series, "series.hpp", "series", series.predict(Tensor({3.0, 4.5}, {1, 2, 1})));
  expected.insert(expected.end(), {0, 1, 1, expected.end()[-2], expected.back()});

  add(forecaster(), "sales.hpp", "sales", forecaster().predict(sales_windows(false))[0]);

  const Model arrays =
      shaken(prepare({.tensors = {randn({20, 2, 3}) * 5, randn({20, 2, 2}) + 9}}, {}).encoding,
             "feed_forward(8); linear()", DType::float64);
  add(arrays, "arrays.hpp", "arrays", arrays.predict(Tensor({1.0, 2.0, 3.0, 4.0, 5.0, -60.0}, {1, 2, 3})));

  const Model ids(Network("embedding(5, 3); linear(2)", {.input = {-1, 2}}));
  add(ids, "ids.hpp", "ids", ids.predict(Tensor({4, 0}, {1, 2})));

  const std::string spelled = lines_of("place,sound,code,y", 90, [](int i) {
    const char *places[] = {"Évry", "EU", "NA", "Vi\u1EC7t Nam", "Straße", "οδός", "東京", "a b", ""},
               *sounds[] = {"hid", "hId", "", "had"},
               *codes[] = {"12", "3.1", "3.10", "3E2", "1234567890123456789"};
    return fmt::format("{},{},{},{}", places[i % 9], sounds[i % 4], codes[i % 5], i);
  });
  const Model now =
      shaken(prepared(spelled, {.targets = {"y"}, .categorical = {"place,code"}}).encoding, "linear()");
  const Model before = Model::load(fixture("model/fixtures/format1/amounts.safetensors"));
  const auto each_cell = [](const char* header, const char* row) {
    return table_of(lines_of(header, static_cast<int>(cells.size()),
                             [&](int i) { return fmt::format(fmt::runtime(row), cells[i]); }));
  };
  add(now, "cells.hpp", "cells", now.predict(each_cell("place,sound,code,more", "{0},{0},{0},1")));
  add(before, "old.hpp", "old",
      before.predict(each_cell("kind,code,born,x,label", "{0},{0},1970-01-31,40,a")));
  std::string literals;
  for (const std::string& cell : cells) literals += '"' + cell + "\",";

  CHECK(near(compiled_and_run(folder, replaced(program, "CELLS", literals), "-O1 -ffast-math"), expected,
             1e-5));
}

TEST_CASE("a header holds every layer and operation, and steps through a causal model") {
  const TempFolder folder;
  std::string includes, calls;
  std::vector<double> expected;
  const auto add = [&](const Model& model, const std::string& name, const Tensor& x, bool steps) {
    const std::string header = model.export_header(name);
    CHECK((header.find("struct State") != std::string::npos) == steps);
    includes += fmt::format("#include \"{}\"\n", folder.write(name + ".hpp", header).string());
    calls += fmt::format(
        "  {{\n    using namespace {};\n    const Input input = {{{}}};\n    PREDICT;\n    {}\n  }}\n", name,
        fmt::join(values(x), ", "), steps ? "STEP;" : "");
    for (int time = 0; time <= steps; ++time) {
      for (const double value : values(model.predict(x))) expected.push_back(value);
    }
  };
  for (const SampleNetwork& sample : sample_networks())
    add(sample.model(), sample.name, sample.example(sample.input.with(0, 1)), sample.steps);
  Network changed("linear(4); feed_forward(5)", {.input = {-1, 3}});
  changed.replace("n1.dropout", Tanh());
  add(Model(std::move(changed)), "changed", randn({1, 3}), false);
  for (const auto& [name, function] : sample_functions()) {
    const Tensor x = randn({1, 5, 4});
    register_layer(name + "()", [function = function, x](LayerCall& call) {
      call.output = function(x).shape().with(0, -1);
      return Lambda(function);
    });
    add(Model(Network(name + "()", {.input = {-1, 5, 4}})), name, x, false);
  }

  const Model filter = shaken(Network("gru(3); linear(1)", {.input = {-1, 3, 1}}));
  includes +=
      fmt::format("#include \"{}\"\n", folder.write("filter.hpp", filter.export_header("filter")).string());
  calls +=
      "const double samples[] = {1, -2, 0.5};\n"
      "const auto play = [](double y) { show(std::array{y}); };\n" +
      manuals_step_loop();
  for (const double y : values(filter.predict(Tensor({1.0, -2.0, 0.5}, {1, 3, 1})))) expected.push_back(y);

  const std::string text = includes + replaced(stepping_program, "CALLS", calls);
  CHECK(near(compiled_and_run(folder, text, "-O1 -march=native"), expected, 1e-4));
}

TEST_CASE("a header's namespace must be a name") {
  const Model model(Network("linear(4)", {.input = {-1, 4}}));
  for (const char* name : {"", "2d", "class", "a::", "a b", "std"})
    CHECK_FAILS(model.export_header(name), "`name_space`");
}
