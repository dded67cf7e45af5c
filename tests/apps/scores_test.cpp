// The defaults for tables and series, and whether their scores can be believed.
#include <fmt/format.h>

#include <random>

#include "program.hpp"

using namespace xtape::testing;

namespace {

/// `line` is given three normal numbers for each row.
std::string table_of(const std::string& header, int rows,
                     const std::function<std::string(double, double, double)>& line, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  std::string text = header + '\n';
  for (int row = 0; row < rows; ++row) {
    const double a = normal(random), b = normal(random), c = normal(random);
    text += line(a, b, c) + '\n';
  }
  return text;
}

std::vector<double> column(const std::string& csv, int place) {
  std::vector<double> cells;
  for (const std::string& line : lines_of(csv.substr(csv.find('\n') + 1))) {
    size_t start = 0;
    for (int i = 0; i < place; ++i) start = line.find(',', start) + 1;
    cells.push_back(std::strtod(line.c_str() + start, nullptr));
  }
  return cells;
}

const std::string brief = " --folds 3 --steps 40 --out run";
const std::string memoriser =
    " --net 'linear(32); feed_forward(32); linear()' --lr 0.03 --steps 200 --out run";

}  // namespace

TEST_CASE("the default on a noisy line is as good as the line, says so, and bounds new rows") {
  const Workplace place;
  const auto line = [](double a, double b, double noise) {
    return fmt::format("{},{},{}", a, b, 2 * a + noise);
  };
  place.write("t.csv", table_of("a,b,y", 400, line));
  place.write("new.csv", table_of("a,b,y", 1000, line, 2));
  const Outcome trained = place.must("train t.csv --target y" + brief);
  CHECK(contains(trained.out, "A linear model"));
  CHECK_FALSE(contains(trained.err, "Warning"));
  const auto own = place.must("resume run --json").json()["valid"],
             fresh = place.must("eval run new.csv --json --importance").json();
  // R² is 0.8, and its standard error is 2 √R² (1 - R²) / √n.
  CHECK(own["r2"].get<double>() == Approx(0.8).margin(0.05));
  CHECK(own["error"].get<double>() == Approx(0.0179).epsilon(0.25));
  CHECK(fresh["rmse"].get<double>() == Approx(1).margin(0.05));
  CHECK(fresh["importance"]["a"].get<double>() == Approx(2 * 0.8).epsilon(0.2));
  CHECK(fresh["importance"]["b"].get<double>() == Approx(0).margin(0.02));

  const std::string csv = place.must("predict run new.csv --interval 0.9").out;
  CHECK(lines_of(csv)[0] == "y,y_low,y_high");
  const std::vector<double> truth = column(place.read("new.csv"), 2), low = column(csv, 1),
                            high = column(csv, 2);
  int held = 0;
  for (size_t i = 0; i < truth.size(); ++i) held += low[i] <= truth[i] && truth[i] <= high[i];
  CHECK(held == Approx(900).margin(40));
  for (const char* panel : {"Residuals", "Importance"}) CHECK(contains(place.read("run/report.svg"), panel));
}

TEST_CASE("coin flips score a half, though each row comes four times or each patient does") {
  const Workplace place;
  const bool are_copies = GENERATE(true, false);
  place.write("t.csv", table_of("a,b,patient,y", 80, [&](double a, double b, double coin) {
                std::string rows;
                for (int i = 0; i < 4; ++i)
                  rows += fmt::format("{}{},{},p{},{}", i > 0 ? "\n" : "", a + (are_copies ? 0 : i * 1e-3), b,
                                      a, coin > 0 ? "heads" : "tails");
                return rows;
              }));
  const std::string flags = are_copies ? " --ignore patient" : " --group patient";
  const auto valid =
      place.must("train t.csv --target y --json --folds 4" + flags + memoriser).json()["valid"];
  CHECK(valid["accuracy"] < 0.65);
  CHECK(valid["error"].get<double>() == Approx(0.5 / std::sqrt(80)).epsilon(0.1));
}

TEST_CASE("a few validation rows do not choose the weights that they score") {
  const Workplace place;
  const auto flips = [](double a, double b, double coin) { return fmt::format("{},{},{}", a, b, coin > 0); };
  place.write("t.csv", table_of("a,b,y", 100, flips));
  std::vector<std::string> models;
  for (const unsigned seed : {2, 3}) {
    place.write("valid.csv", table_of("a,b,y", 20, flips, seed));
    remove_all(place / "run");
    CHECK(place.xtape("train t.csv --target y --valid valid.csv" + memoriser)
              .ended(0, {"choosing the best step on 10"}));
    models.push_back(place.read("run/model.safetensors"));
  }
  CHECK((models[0] == models[1]));
}

TEST_CASE("a classifier's AUC and recalls are those of its predictions, and --balance finds the rare class") {
  const Workplace place;
  place.write("t.csv", table_of("a,b,y", 400, [](double a, double b, double noise) {
                return fmt::format("{},{},{}", a, b, a + noise > 1.8 ? 1 : 0);
              }));
  place.must("train t.csv --target y --balance" + brief);
  const auto metrics = place.must("eval run t.csv --json").json();
  const std::vector<double> truth = column(place.read("t.csv"), 2),
                            chance = column(place.must("predict run t.csv").out, 2);
  double pairs = 0, ordered = 0, rare = 0, found = 0;
  for (size_t i = 0; i < truth.size(); ++i) {
    rare += truth[i], found += truth[i] * (chance[i] > 0.5);
    for (size_t j = 0; j < truth.size(); ++j)
      if (truth[i] > truth[j]) pairs += 1, ordered += chance[i] > chance[j];
  }
  CHECK(metrics["auc"].get<double>() == Approx(ordered / pairs).epsilon(1e-3));
  CHECK(metrics["recall"]["1"].get<double>() == Approx(found / rare));
  CHECK(found / rare > 0.65);  // at most a third are likelier than not
  for (const char* panel : {"ROC", "Calibration"}) CHECK(contains(place.read("run/report.svg"), panel));
  CHECK(place.xtape("predict run t.csv --interval 0.9").ended(1, {"classes"}));
}

TEST_CASE("rows count by their weights") {
  const Workplace place;
  place.write("t.csv", table_of("a,w,y", 300, [](double a, double b, double) {
                return fmt::format("{},{},{}", a, b > 0 ? 9 : 1, b > 0 ? 10 : 0);
              }));
  place.must("train t.csv --target y --weight w --loss mse" + brief);
  place.write("new.csv", "a\n0.1\n");
  CHECK(column(place.must("predict run new.csv").out, 0)[0] == Approx(9).margin(0.4));
  CHECK(place.must("eval run t.csv --json").json()["rmse"].get<double>() ==
        Approx(3).margin(0.3));  // √(0.9 · 1 + 0.1 · 81)
}

TEST_CASE("a column that gives the target away is pointed out") {
  const Workplace place;
  place.write("t.csv", table_of("age,left_on,y", 200, [](double a, double b, double noise) {
                return a + noise > 0 ? fmt::format("{},{},gone", a, b) : fmt::format("{},,stays", a);
              }));
  const Outcome trained = place.must("train t.csv --target y --folds 2 --steps 1");
  CHECK(contains(trained.err, "\"left_on\" alone gives"));
  CHECK_FALSE(contains(trained.err, "\"age\" alone gives"));
}

TEST_CASE("a growing series is forecast beyond the range of its training") {
  const Workplace place;
  const auto rows = [](int first, int end) {
    std::string text = "y\n";
    for (int i = first; i < end; ++i) text += fmt::format("{}\n", 100 * std::pow(1.01, i) + std::sin(i * i));
    return text;
  };
  place.write("t.csv", rows(0, 200));
  place.write("later.csv", rows(280, 320));
  place.must("train t.csv --target y --window 7" + brief);
  CHECK(contains(place.read("run/report.svg"), "Forecast over time"));
  CHECK(place.must("eval run later.csv --json").json()["rmse"] < std::pow(1.01, 300));  // the last value's
}

TEST_CASE("an ensemble that was stopped ends with the same bits, and can be trained further") {
  const Workplace place;
  const std::string train =
      "train houses.csv --target price --folds 2 --steps 60 --patience 0 --checkpoint-seconds 0 --out ";
  place.must(train + "whole --threads 1");
  {
    const Process killed(place, "exec $X " + train + "cut");
    wait_until([&] { return place.has("cut/model.safetensors"); });
  }
  place.must("resume cut");
  CHECK((place.read("cut/model.safetensors") == place.read("whole/model.safetensors")));
  CHECK(place.xtape("train houses.csv --init whole --steps 5").ended(0, {"in 2 folds"}));
  CHECK(place.xtape("train houses.csv --init whole --folds 3").ended(2, {"the model's"}));
}
