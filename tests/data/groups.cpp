// Rows that belong together, weights, skewed targets and intervals.
#include <cmath>
#include <map>
#include <set>

#include "samples.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

/// Row i's target is `i / copies`, so it tells which original a row is.
std::string with_copies(int originals, int copies) {
  return lines_of("a,b,c,who,y", originals * copies, [=](int i) {
    const int n = i / copies;
    return fmt::format("{},{},{},row{},{}", std::sin(n), std::cos(3 * n), std::sin(7 * n), i, n);
  });
}

std::set<double> targets_of(const Dataset& examples, const Encoding& encoding) {
  const std::vector<double> all = values(round(encoding.decode_targets(everything(examples).y)));
  return {all.begin(), all.end()};
}

size_t group_count(const Dataset& examples) {
  const std::vector<double> groups = values(everything(examples)["group"]);
  return std::set(groups.begin(), groups.end()).size();
}

}  // namespace

TEST_CASE("copies of a row share a group, and are held out together") {
  const Prepared data = prepared(with_copies(50, 4), {.targets = {"y"}, .valid_fraction = 0.2});
  CHECK(noted(data.notes, {"150 copies"}));
  CHECK(targets_of(data.train, data.encoding).size() == 40);
  CHECK(targets_of(data.valid, data.encoding).size() == 10);
  CHECK(group_count(data.train) == 40);
}

TEST_CASE("rows that agree by chance are not copies") {
  const auto grid = [](int i) { return fmt::format("k{},m{},{}.5", i % 8, i / 8 % 8, i % 64); };
  CHECK(group_count(prepared(lines_of("a,b,y", 192, grid), no_split).train) == 192);
}

TEST_CASE("a row keeps its fold in a later, longer table") {
  const Prepared first = prepared(with_copies(300, 1), {.targets = {"y"}, .valid_fraction = 0, .seed = 1});
  const Prepared later =
      prepare({TempFolder().write("t.csv", with_copies(400, 1))}, {.valid_fraction = 0}, &first.encoding);
  CHECK(same_bits(later.train.gather(0, 300)["group"], everything(first.train)["group"]));
}

TEST_CASE("a group column keeps its rows on one side, and is no input") {
  const std::string text = lines_of(
      "x,patient,y", 60, [](int i) { return fmt::format("{},p{},{}", std::sin(i), i % 10, i % 10); });
  const Prepared data = prepared(text, {.targets = {"y"}, .valid_fraction = 0.3, .group = "patient"});
  CHECK(data.encoding.inputs.size() == 1);
  CHECK(targets_of(data.train, data.encoding).size() == 7);
  CHECK(targets_of(data.valid, data.encoding).size() == 3);
  CHECK_FAILS(prepared(text, {.targets = {"y"}, .group = "y"}), "is a target");
  CHECK_FAILS(prepared(text, {.targets = {"y"}, .group = "patinet"}), "patinet");
}

TEST_CASE("weights keep their ratios, and a row of weight 0 is left out") {
  const std::string text = "x,w,y\n1.5,2,1\n2.5,0,5\n3.5,8,3\n";
  const DataOptions weighted{.targets = {"y"}, .valid_fraction = 0, .weight = "w"};
  CHECK(near(everything(prepared(text, weighted).train)["weight"], {0.25, 1}));
  CHECK_FAILS(prepared(replaced(text, ",8,", ",-8,"), weighted), "line 4", "no weight");
  CHECK_FAILS(prepared(replaced(text, ",8,", ",,"), weighted), "line 4", "no weight");
}

TEST_CASE("a heavy-tailed target is fitted by its logarithm, and never predicted below 0") {
  const auto raw = [](int i) { return std::exp(7 * std::sin(i) * std::cos(5 * i)); };
  const std::string text =
      lines_of("x,y", 300, [&](int i) { return fmt::format("{},{}", std::sin(i), raw(i)); });
  const Prepared data = prepared(text, no_split);
  const Tensor y = everything(data.train).y;
  CHECK(amax(abs(y)).item() < 4);
  CHECK(near(data.encoding.decode(slice(y, 0, 0, 3)), {raw(0), raw(1), raw(2)}));
  CHECK(data.encoding.decode(full({1, 1}, -50)).item() == 0);
  CHECK(prepared(text, {.targets = {"y"}, .numeric = {"y"}}).encoding.targets[0].knee == 0);
}

TEST_CASE("an interval holds its share of new errors, for small and for large predictions") {
  Encoding encoding = prepared(bicycles()).encoding;
  manual_seed(0);
  const Tensor outputs = rand({8000, 1}), spread = where(outputs > 0.5, ones({}), 0.1);
  CHECK_FAILS(encoding.interval(outputs, 0.9), "no record");
  encoding.learn_errors(outputs, outputs + spread * randn({8000, 1}));
  const auto [low, high] = encoding.interval(encoding.decode(floats({0.2, 0.8}, {2, 1})), 0.9);
  const Tensor widths = (high - low) / encoding.targets[0].scale / floats({0.1, 1}, {2, 1}, DType::float64);
  CHECK(near(widths, {2 * 1.645, 2 * 1.645}, 0.06));
}
