// Models of format 1 keep their own rules. Version 0.1.0 wrote these fixtures: each model, and beside it the
// examples that `prepare` gave and the predictions for the whole table.
#include "samples.hpp"

using namespace xtape;
using namespace xtape::testing;

TEST_CASE("a model of format 1 predicts what it did, and its run gets the same examples") {
  const auto check = [](const std::string& name, const std::string& table, DataOptions options) {
    INFO(name);
    const std::filesystem::path stored = fixture("model/fixtures/format1");
    const auto then = read_safetensors(stored / (name + "-results.safetensors")).tensors;
    const TempFolder folder;
    Model::load(stored / (name + ".safetensors")).save(folder / "saved again");
    const Model model = Model::load(folder / "saved again");

    // The first rows of a series have no forecast, and the last row of shops.csv was taken for a total.
    const auto answered = [&](const Tensor& all) {
      return slice(all, 0, 2, then.at("predicted").shape()[0]);
    };
    CHECK(
        near(answered(model.predict_file({stored / table}, options.table)), answered(then.at("predicted"))));

    options.valid_fraction = 0.25;
    const Prepared data = prepare({stored / table}, options, &model.encoding());
    for (const auto& [part, examples] : {std::pair{"train", data.train}, {"valid", data.valid}}) {
      CHECK(same_bits(everything(examples).x, then.at(part + std::string(".x"))));
      CHECK(same_bits(everything(examples).y, then.at(part + std::string(".y"))));
    }
  };
  check("amounts", "shops.csv", {.targets = {"y"}, .categorical = {"code", "kind"}});
  check("labels", "shops.csv", {.targets = {"label"}, .categorical = {"code", "kind"}, .classify = true});
  check("weeks", "weeks.csv", {.targets = {"level"}, .window = 3, .table = {.date_format = "%Y-W%W"}});
}
