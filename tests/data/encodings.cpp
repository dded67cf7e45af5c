// What is made of a table's columns, and how its rows are split.
#include <cmath>
#include <random>
#include <set>

#include "samples.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

double first_day(const std::string& first, const std::string& second, const std::string& format = "") {
  const std::string text = fmt::format("date;y\n{};1\n{};2\n", first, second);
  const Feature date =
      prepared(text, {.targets = {"y"}, .table = {.date_format = format}, .valid_fraction = 0})
          .encoding.inputs[0];
  CHECK(date.type == Feature::Type::date);
  return date.mean - date.scale;
}

}  // namespace

TEST_CASE("numbers are standardised, missing cells marked and categories one-hot") {
  const Prepared data = prepared("a,kind,y\n1000000001,Red,10\n1000000003,blue,30\n?,red,10\n-,,30\n",
                                 {.targets = {"y"}, .numeric = {"y"}, .valid_fraction = 0});
  const Batch batch = everything(data.train);
  CHECK(near(batch.x, {-1, 0, 0, 1, 0, /**/ 1, 0, 1, 0, 0, /**/ 0, 1, 0, 1, 0, /**/ 0, 1, 0, 0, 1}));
  CHECK(near(batch.y, {-1, 1, -1, 1}));
  CHECK(near(data.encoding.decode(batch.y), {10, 30, 10, 30}));
  CHECK(near(data.encoding.decode(data.encoding.guess(batch, DType::float32)), {20, 20, 20, 20}));
}

TEST_CASE("a few wild inputs change nothing for the other rows, and are reported") {
  // Each ordinary column is 20, 21, … 79 or 0, 1 over and over.
  for (const auto& [values_in_turn, every, wild] :
       {std::tuple{60, 1200, "99999999"}, {60, 6, "-999"}, {2, 100, "99"}, {60, 1200, "1e300"}}) {
    const int turn = values_in_turn, wild_rows = 1200 / every;
    const std::string code = wild;
    const auto cell = [&](int i) {
      return i < wild_rows ? code : std::to_string((turn > 2 ? 20 : 0) + i % turn);
    };
    const Prepared data = with_column("a", cell, no_split, 1200 + wild_rows);
    CHECK(data.encoding.inputs[0].mean == Approx(turn > 2 ? 49.5 : 0.5));
    CHECK(data.encoding.inputs[0].scale == Approx(std::sqrt((turn * turn - 1) / 12.0)));
    CHECK(amax(abs(everything(data.train).x)).item() <= 8);
    CHECK(noted(data.notes, {std::to_string(wild_rows) + " value", "far outside", code, "line 2"}));
  }
  const Prepared sparse = with_column(
      "a", [](int i) { return std::to_string(i % 50 == 0 ? 1000 + i : 0); }, no_split, 1000);
  CHECK(sparse.encoding.inputs[0].mean == Approx(1475 / 50.0));

  Notes notes;
  model_for(prepared(bicycles()).encoding)
      .predict(table_of("weight,gears,frame\n13,2,steel\n9000,2,steel\n"), &notes);
  CHECK(noted(notes, {"weight", "1 value far outside", "9000", "line 3"}));
}

TEST_CASE("a wild target is skipped in training, and a long tail is not") {
  const auto table = [](const std::function<double(int)>& y) {
    return lines_of("a,y", 400, [&](int i) { return fmt::format("{}.5,{}", i, y(i)); });
  };
  const std::string text = table([](int i) { return i == 7 ? 99999999 : i % 3; });
  const Prepared data = prepared(text, no_split);
  CHECK(data.train.rows() == 399);
  CHECK(data.encoding.targets[0].scale < 1);
  CHECK(noted(data.notes, {"1 target", "99999999", "line 9", "`numeric`"}));
  CHECK(prepared(text, {.targets = {"y"}, .numeric = {"y"}, .valid_fraction = 0}).train.rows() == 400);
  Notes notes;
  CHECK(read_examples({TempFolder().write("t.csv", text)}, data.encoding, {}, notes).rows() == 400);
  CHECK(prepared(table([](int i) { return std::pow(400.0 / (i + 1), 3); }), no_split).train.rows() == 400);
  CHECK(prepared(table([](int i) { return i % 25 == 0 ? 5000 + i : i % 3; }), no_split).train.rows() == 400);
}

TEST_CASE("a column is left out for its values, never for its name alone") {
  const auto input = [](const std::string& name, const std::function<std::string(int)>& cell) {
    const std::vector<Feature> inputs = with_column(name, cell).encoding.inputs;
    return inputs.size() == 2 ? inputs[0] : Feature();
  };
  const auto from = [](int first) { return [=](int i) { return std::to_string(first + i); }; };
  CHECK(input("store_id", [](int i) { return std::to_string(i % 5); }).categories.size() == 5);
  CHECK(input("ID", [](int i) { return fmt::format("s{}", i % 5); }).categories.size() == 5);
  CHECK(input("year", from(1980)).mean == 1999.5);
  CHECK(input("age", from(18)).mean == 37.5);
  CHECK(input("week", from(1)).mean == 20.5);
  CHECK(input("order_id", from(45000)).name.empty());
  CHECK(prepared(lines_of("x,y", 9, [](int i) { return fmt::format("{},{}", i, 2 * i); }), no_split)
            .encoding.inputs.size() == 1);
  const Feature time =
      input("at", [](int i) { return fmt::format("{}:{}", 2 + i / 2, i % 2 ? "30" : "00"); });
  CHECK(time.mean == Approx(11.75 / 24));
  CHECK(time.periods == std::vector<double>{1});

  CHECK(input("a", [](int i) { return i % 2 ? "0.3" : "0.30000000000000004"; }).name.empty());
  CHECK(input("a", [](int i) { return i % 2 ? "1" : "0.99999994"; }).name.empty());
  CHECK(input("a", [](int i) { return fmt::format("1000000.0{}", i % 10); }).scale < 0.1);
}

TEST_CASE("many categories are inputs only if they tell of the target") {
  std::mt19937 random(1);
  const auto inputs = [&](double effect) {
    const std::string text = lines_of("surname,x,y", 3000, [&](int i) {
      const auto name = static_cast<int>(random() % 500);
      return fmt::format("n{},{}.5,{}", name, i,
                         static_cast<double>(random() % 100) + effect * (name * 37 % 100));
    });
    return prepared(text, no_split).encoding.inputs.size();
  };
  CHECK(inputs(0) == 1);
  CHECK(inputs(0.5) == 2);
}

TEST_CASE("columns that cannot help are left out, and the notes say so") {
  const auto count = [](int i) { return std::to_string(i + 1); };
  const auto scattered = [](int i) { return std::to_string(i * 17 % 41); };
  CHECK(noted(with_column("a", [](int) { return "0.1"; }).notes, {"\"a\"", "constant"}));
  CHECK(noted(with_column("a", [](int) { return ""; }).notes, {"\"a\"", "empty"}));
  CHECK(noted(with_column("a", count).notes, {"\"a\"", "row counter"}));
  CHECK(noted(with_column("", scattered).notes, {"unnamed", "left out"}));
  CHECK(noted(with_column("customer_id", scattered).notes, {"customer_id", "left out"}));
  CHECK(noted(with_column("a", [](int i) { return fmt::format("name {}", i); }).notes, {"mostly distinct"}));

  CHECK(with_column("paid", scattered).encoding.inputs.size() == 2);
  CHECK(with_column("pipe_id", [](int i) { return fmt::format("{}.5", i); }).encoding.inputs.size() == 2);
  CHECK(with_column("a", count, {.targets = {"y"}, .numeric = {"a"}}).encoding.inputs.size() == 2);
  CHECK(with_column("a", scattered, {.targets = {"y"}, .ignore = {"A"}}).encoding.inputs.size() == 1);
  CHECK(with_column("a", count, {.targets = {"y"}, .categorical = {"kept"}}).encoding.input == Shape{-1, 3});
  CHECK_FAILS(with_column("a", [](int i) { return i % 5 == 4 ? "low" : fmt::format("{}.5", i); }), "line 6",
              "low");
}

TEST_CASE("categories past the limit are pooled") {
  const Prepared data = with_column(
      "a", [](int i) { return fmt::format("c{}", i < 3000 ? i % 1000 : i); },
      {.targets = {"y"}, .categorical = {"a"}, .valid_fraction = 0}, 3010);
  CHECK(data.encoding.inputs[0].categories.size() == 1000);
  const Tensor x = data.train.gather(std::vector<int64_t>{3005}).x;
  CHECK(x.shape() == Shape{1, 1002});
  CHECK(values(x).back() == 1);
}

TEST_CASE("the encoding is fitted on the training rows alone") {
  const Prepared data = prepared(bicycles(), {.targets = {"price"}, .valid_fraction = 0.25});
  CHECK(data.train.rows() == 30);
  CHECK(data.valid.rows() == 10);
  const Batch train = everything(data.train);
  CHECK(near(slice(mean(train.x, 0), 0, 0, 2), {0, 0}));
  CHECK(near(var(train.y, {}, false, 0), {1}));
}

TEST_CASE("the split is stratified, follows the seed and keeps every class in training") {
  const std::string text = lines_of("a,y", 103, [](int i) {
    return fmt::format("{}.5,{}", i, i < 80 ? "common" : i < 100 ? "None" : fmt::format("rare{}", i));
  });
  std::set<std::vector<double>> splits;
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const Prepared data = prepared(text, {.targets = {"y"}, .valid_fraction = 0.5, .seed = seed});
    const std::vector<double> train = values(everything(data.train).y);
    CHECK(std::set(train.begin(), train.end()).size() == 5);
    CHECK(std::abs(std::count(train.begin(), train.end(), 0) - 40) <= 1);
    splits.insert(values(everything(data.valid).x));
  }
  CHECK(splits.size() == 10);
}

TEST_CASE("two numbers are classes, and more only when asked") {
  const auto cycling = [](std::vector<std::string> labels, const DataOptions& options = no_split) {
    return prepared(
        lines_of("a,y", 30, [&](int i) { return fmt::format("{}.5,{}", i, labels[i % labels.size()]); }),
        options);
  };
  using Labels = std::vector<std::string>;
  CHECK(cycling({"1", "0", "1", "1.0"}).encoding.classes == Labels{"0", "1"});
  CHECK(cycling({"0.5", "-1", "unknown"}).encoding.classes == Labels{"-1", "0.5"});
  CHECK(cycling({"0.5", "-1", "unknown"}).train.rows() == 20);
  CHECK_FALSE(cycling({"1", "0"}, {.targets = {"y"}, .classify = false}).encoding.classifies());
  CHECK(noted(cycling({"10", "09", "8"}).notes, {"`classify = true`"}));
  CHECK(cycling({"10", "09", "8"}, {.targets = {"y"}, .classify = true}).encoding.classes ==
        Labels{"8", "09", "10"});
  CHECK_FAILS(prepared(lines_of("a,y", 200, [](int i) { return fmt::format("{0}.5,{0} kg", i); }), no_split),
              "E_DATA", "without units");
  CHECK_FAILS(prepared(bicycles(), {.targets = {"frame", "price"}}), "E_CONSTRAINT", "only target");
  CHECK(prepared(bicycles(), {.targets = {"gears", "price"}}).encoding.output == Shape{-1, 2});
}

TEST_CASE("words among amounts do not make a target classes") {
  const auto with_target = [](const std::function<std::string(int)>& cell) {
    return prepared(
        lines_of("a,y", 40, [&](int i) { return fmt::format("{}.5,{}", i, i % 4 == 3 ? "more" : cell(i)); }),
        no_split);
  };
  CHECK_FAILS(with_target([](int i) { return fmt::format("{}.5", i % 2); }), "E_DATA", "line 5", "more");
  CHECK_FAILS(with_target([](int i) { return std::to_string(900 + i); }), "E_DATA", "line 5", "more");
  CHECK(with_target([](int i) { return std::to_string(i % 4); }).encoding.classes.size() == 4);
}

TEST_CASE("dates are read in the one format that fits the whole column") {
  const double day = 19724;  // 2 January 2024
  CHECK(first_day("2024-01-02", "2024-01-30") == day);
  CHECK(first_day("02/01/2024", "30/01/2024") == day);
  CHECK(first_day("1/2/24", "1/30/24") == day);
  CHECK(first_day("02.01.2024", "03.01.2024") == day);
  CHECK(first_day("2 Jan 2024", "30 January 2024") == day);
  CHECK(first_day("Jan 2, 2024", "Jan 30, 2024") == day);
  CHECK(first_day("20240102", "20240130") == day);
  CHECK(first_day("45293", "45300") == day);
  CHECK(first_day("2024-01-02T07:00:00.000+01:00", "2024-01-30T00:00Z") == day + 0.25);
  CHECK(first_day("1/2/2024 6:00 PM", "1/30/2024") == day + 0.75);
  CHECK(first_day("02/01/2024", "02/02/2024", "%d/%m/%Y") == day);
  CHECK(first_day("2024-W01-2", "2024-W05-1", "%G-W%V-%u") == day);
  CHECK(first_day("2020-W01", "2020-W02") == 18260);            // 30 December 2019
  CHECK(first_day("2020-W01", "2020-W02", "%Y-W%W") == 18267);  // 6 January 2020
  CHECK(first_day("2020 01", "2020 02", "%Y %U") == 18266);
  CHECK(first_day("31/01/55", "31/01/96") == -5449);
  CHECK(first_day("31/01/55", "31/01/03") == -5449);
  CHECK_FAILS(with_column(
                  "born", [](int i) { return fmt::format("31/01/{:02}", i); }, no_split, 100),
              "E_DATA", "four digits");
  CHECK_FAILS(first_day("02/01/2024", "02/02/2024"), "E_DATA", "line 2", "`date_format");
  CHECK_FAILS(first_day("2024-01-02", "2024-01-30", "%d/%m/%Y"), "E_DATA", "`date_format");
  CHECK_FAILS(with_column("when", [](int i) { return fmt::format("2023-02-{}", i % 30 + 1); }), "line 30",
              "2023-02-29");
}

TEST_CASE("a date has the seasons that its span shows") {
  const auto periods = [](const std::function<std::string(int)>& cell) {
    return with_column("when", cell).encoding.inputs[0].periods;
  };
  CHECK(periods([](int i) { return fmt::format("2024-01-{}", i % 30 + 1); }) == std::vector<double>{7});
  CHECK(periods([](int i) { return fmt::format("2024-01-{} {}:00", i / 10 + 1, i % 10); }) ==
        std::vector<double>{1});
  CHECK(periods([](int i) { return fmt::format("{}-{}-15", 2000 + i / 12, i % 12 + 1); }) ==
        std::vector<double>{365.2425});
}
