// Each kind of data, from `train` through the commands that use its model.
#include <fmt/format.h>

#include "program.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

double cell(const std::string& line, int column) {
  size_t start = 0;
  for (int i = 0; i < column; ++i) start = line.find(',', start) + 1;
  return std::stod(line.substr(start));
}

}  // namespace

TEST_CASE("a table trains with only its target named, and eval agrees with predict") {
  const Workplace place;
  const auto result = place.must("train houses.csv --target price --steps 40 --json").json();
  CHECK(result["out"] == "runs/houses-1");
  CHECK(result["valid"]["rows"] == 200);  // out of fold
  CHECK(result["valid"]["r2"] > 0.99);
  CHECK(nlohmann::json::parse(lines_of(place.read("runs/houses-1/metrics.jsonl")).back())["step"] ==
        result["steps"]);
  CHECK(contains(place.read("runs/houses-1/report.svg"), "predicted price"));
  CHECK(contains(place.must("summary runs/houses-1").out, "[B, 1]"));

  const auto truth = lines_of(place.read("houses.csv"));
  const auto predicted = lines_of(place.must("predict runs/houses-1 houses.csv --keep id").out);
  REQUIRE(predicted.size() == 201);
  CHECK(predicted[0] == "id,price");
  double squared = 0, absolute = 0, sum = 0, sum_of_squares = 0;
  for (int i = 1; i <= 200; ++i) {
    const double price = cell(truth[i], 3), error = cell(predicted[i], 1) - price;
    squared += error * error;
    absolute += std::abs(error);
    sum += price;
    sum_of_squares += price * price;
  }
  const auto metrics = place.must("eval runs/houses-1/model.safetensors houses.csv --json").json();
  CHECK(metrics["rmse"].get<double>() == Approx(std::sqrt(squared / 200)).epsilon(1e-3));
  CHECK(metrics["mae"].get<double>() == Approx(absolute / 200).epsilon(1e-3));
  CHECK(1 - metrics["r2"].get<double>() ==
        Approx(squared / (sum_of_squares - sum * sum / 200)).epsilon(1e-3));

  place.write("one.csv", truth[0] + '\n' + truth[1] + '\n');
  CHECK(place.must("eval runs/houses-1 one.csv --json").json()["r2"].is_null());
  CHECK(contains(place.must("eval runs/houses-1 houses.csv").out, "Guessing the mean"));
  place.must("export runs/houses-1 --to houses.hpp --namespace houses");
  place.must("export runs/houses-1 --to houses.onnx");
  CHECK(contains(place.read("houses.hpp"), "namespace houses"));
}

TEST_CASE("the reported metrics are those of the saved weights") {
  const Workplace place;
  const auto result = place.must(
      "train houses.csv --target zone --valid houses.csv --folds 2 --lr 0.3 --epochs 9 --out run --json");
  CHECK(result.json()["valid"] == place.must("eval run houses.csv --json").json());
}

TEST_CASE("the flag --init goes on from a model's weights, and the run no longer needs that model") {
  const Workplace place;
  const auto first =
      place.must("train houses.csv --target price --folds 2 --steps 50 --out first --json").json();
  const auto second =
      place.must("train houses.csv --target price --init first --steps 1 --lr 1e-12 --out second --json")
          .json();
  CHECK(second["valid"]["rmse"].get<double>() == Approx(first["valid"]["rmse"].get<double>()));
  remove_all(place / "first");
  CHECK(place.must("resume second --json").json()["valid"] == second["valid"]);
}

TEST_CASE("a series is forecast better than by its last value") {
  const Workplace place;
  std::string table = "level\n";
  for (int i = 0; i < 300; ++i) table += fmt::format("{}\n", 10 + std::sin(0.9 * i));
  place.write("level.csv", table);
  const auto trained =
      place.must("train level.csv --target level --window 6 --horizon 2 --steps 30 --out run");
  CHECK(contains(trained.out, "Guessing the last value"));
  CHECK(place.must("eval run level.csv --json").json()["rmse"] < 0.1);
  CHECK(lines_of(place.must("predict run level.csv").out)[0] == "level+1,level+2");
}

TEST_CASE("arrays train, padded or not, and predict into an array") {
  const Workplace place;
  manual_seed(0);
  const Tensor x = randn({300, 4, 3});
  write_npy(place / "x.npy", x);
  write_npy(place / "y.npy", argmax(sum(slice(x, 1, 0, 2), 1), 1));
  write_npy(place / "n.npy", full({300}, 2, DType::int64));
  const std::string lengths = GENERATE("", " --lengths n.npy");
  CHECK(place.must("train x.npy --labels y.npy --steps 100 --out run --json" + lengths)
            .json()["valid"]["accuracy"] > 0.75);
  place.must("predict run x.npy --out p.npy" + lengths);
  CHECK(read_npy(place / "p.npy").shape()[0] == 300);
}

TEST_CASE("the default for a text follows its length, even from a pipe") {
  const Workplace place;
  const auto parameters = [&](int lines) {
    const std::string train = "$X train /dev/stdin --context 4 --steps 1 --json";
    return place.shell(fmt::format("yes abcdefghi | head -n {} | {}", lines, train)).json()["parameters"];
  };
  // An embedding of ten characters, an LSTM, a norm and the output layer.
  const auto expected = [](int hidden) {
    return 10 * 32 + 4 * hidden * (32 + hidden + 2) + 2 * hidden + 10 * (hidden + 1);
  };
  CHECK(parameters(100) == expected(128));
  CHECK(parameters(12'000) == expected(160));
}

TEST_CASE("generate continues a text, past the end of its context") {
  const Workplace place;
  std::string text;
  for (int i = 0; i < 100; ++i) text += "abcdé\n";
  place.write("verse.txt", text);
  place.must("train verse.txt --context 8 --steps 60 --batch 8 --out run");
  CHECK(place.must("generate run --prompt ab --length 28 --temperature 0").out == text.substr(0, 35));
  CHECK(place.must("generate run --length 30 --temperature 50 --top-k 1").out == text.substr(0, 35));
  const std::string wild = "generate run --temperature 50 --length 40 --seed ";
  CHECK(place.must(wild + "1").out == place.must(wild + "1").out);
  CHECK(place.must(wild + "1").out != place.must(wild + "2").out);
  CHECK(place.xtape("generate run --prompt z").ended(1, {"E_DATA", "z"}));
}

TEST_CASE("the built-in tasks are learnt") {
  const Workplace place;
  const auto valid = [&](const std::string& flags) {
    return place.must("train --json --task " + flags).json()["valid"];
  };
  // Short budgets, with marks to match; guessing scores about 5, 0.33, 0 and 0.1.
  CHECK(valid("friedman --steps 300")["rmse"] < 1.6);
  CHECK(valid("spirals --steps 800")["accuracy"] > 0.9);
  CHECK(valid("positionwise --steps 300")["r2"] > 0.8);
  CHECK(valid("reverse --steps 100 --batch 16")["accuracy"] > 0.9);
}

TEST_CASE("the report keeps names as text, and pools classes past forty") {
  const Workplace place;
  std::string table = "x,kind\n";
  for (int i = 0; i < 900; ++i) table += fmt::format("{}.5,<b>&\x01{}\n", i % 45, i % 45);
  place.write("a&b.csv", table);
  place.must("train 'a&b.csv' --target kind --steps 5 --out run");
  const std::string report = place.read("run/report.svg");
  CHECK(contains(report, "a&#38;b"));
  CHECK(contains(report, "&#60;b&#62;&#38;&#9217;"));
  CHECK(contains(report, "5 others"));
  CHECK(!contains(report, "nan"));
}

TEST_CASE("summary needs no memory for weights") {
  const Workplace place;
  CHECK(place.must("summary --net 'feed_forward(2000000000)' --input B,1000")
            .out.ends_with("Parameters: 4,002,000,001,000\n"));
}
