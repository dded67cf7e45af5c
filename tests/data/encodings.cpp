// What is made of a table's columns, and how its rows are split.
#include <cmath>
#include <set>

#include "samples.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

const DataOptions no_split{.targets = {"y"}, .valid_fraction = 0};

/// The column `name`, beside one that is always kept.
Prepared with_column(const std::string& name, const std::function<std::string(int)>& cell,
                     const DataOptions& options = no_split, int rows = 40) {
  return prepared(lines_of(name + ",kept,y", rows,
                           [&](int i) { return fmt::format("{},{},{}.5", cell(i), i % 3, i % 7); }),
                  options);
}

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
  const Prepared data =
      prepared("a,kind,y\n1000000001,Red,10\n1000000003,blue,30\n?,red,10\n-,,30\n", no_split);
  const Batch batch = everything(data.train);
  CHECK(near(batch.x, {-1, 0, 0, 1, 0, /**/ 1, 0, 1, 0, 0, /**/ 0, 1, 0, 1, 0, /**/ 0, 1, 0, 0, 1}));
  CHECK(near(batch.y, {-1, 1, -1, 1}));
  CHECK(near(data.encoding.decode(batch.y), {10, 30, 10, 30}));
  CHECK(near(data.encoding.decode(data.encoding.guess(batch, DType::float32)), {20, 20, 20, 20}));
}

TEST_CASE("a wild input is softly clipped, and a wild target is not") {
  const Prepared data =
      prepared(lines_of("a,y", 401, [](int i) { return i == 0 ? "1e300,1e300" : "0.5,0.5"; }), no_split);
  const Batch batch = everything(data.train);
  CHECK(values(batch.x)[0] == Approx(8 - 5 / (1 + 17 / 5.0)));
  CHECK(values(batch.y)[0] == Approx(20));
}

TEST_CASE("columns that cannot help are left out, and the notes say so") {
  const auto count = [](int i) { return std::to_string(i + 1); };
  const auto scattered = [](int i) { return std::to_string(i * 17 % 41); };
  CHECK(noted(with_column("a", [](int) { return "0.1"; }).notes, {"\"a\"", "constant"}));
  CHECK(noted(with_column("a", [](int) { return ""; }).notes, {"\"a\"", "empty"}));
  CHECK(noted(with_column("a", count).notes, {"\"a\"", "row counter"}));
  CHECK(noted(with_column("", scattered).notes, {"unnamed", "row counter"}));
  CHECK(noted(with_column("customer_id", scattered).notes, {"customer_id", "id"}));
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
      "a", [](int i) { return fmt::format("c{}", i < 3000 ? i % 1000 : i); }, no_split, 3010);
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

TEST_CASE("whole numbers are classes only when asked") {
  const std::string text =
      lines_of("a,y", 30, [](int i) { return fmt::format("{}.5,{}", i, i % 3 == 0 ? "10" : "09"); });
  CHECK(noted(prepared(text, no_split).notes, {"--loss cross_entropy"}));
  CHECK(prepared(text, {.targets = {"y"}, .classify = true}).encoding.classes ==
        std::vector<std::string>{"09", "10"});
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
  CHECK_FAILS(first_day("02/01/2024", "02/02/2024"), "E_DATA", "line 2", "--date-format");
  CHECK_FAILS(first_day("2024-01-02", "2024-01-30", "%d/%m/%Y"), "E_DATA", "--date-format");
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
  CHECK(periods([](int i) { return fmt::format("{}-{}-15", 2000 + i / 12, i % 12 + 1); }).front() ==
        365.2425);
}
