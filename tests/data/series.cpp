// Several series, known inputs, and the times of forecasts.
#include <cmath>
#include <numbers>

#include "samples.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

/// Three towns' years, interleaved. A value tells its town and its year.
const std::string towns = lines_of("year,town,level", 60, [](int i) {
  return fmt::format("{},t{},{}", 2000 + i / 3, i % 3, 100 * (i % 3) + i / 3);
});

/// The times in the last row's forecast, from a series at these times.
std::string times_after(const std::vector<std::string>& times) {
  const std::string text =
      lines_of("date,y", std::ssize(times), [&](int i) { return fmt::format("{},{}", times[i], i * i); });
  const DataOptions options{.targets = {"y"}, .window = 1, .horizon = 2, .valid_fraction = 0};
  const std::string csv = csv_of(model_for(prepared(text, options).encoding, "flatten(); linear()"), text);
  return csv.substr(csv.rfind(',', csv.rfind(',') - 1) + 1);
}

}  // namespace

TEST_CASE("windows stay within their own series, and each series' end is held out") {
  const Prepared data = prepared(towns, {.targets = {"level"}, .window = 3, .series = "town"});
  CHECK(data.train.rows() == 3 * 15);
  const Batch all = everything(data.train);
  const Tensor steps = data.encoding.decode(all.y) - data.encoding.decode(select(all.x, 2, 0));
  CHECK(near(steps, broadcast_to(floats({3, 2, 1}, {3}, DType::float64), {45, 3}), 1e-4));
  CHECK(near(data.encoding.decode(everything(data.valid).y), {18, 19, 118, 119, 218, 219}));

  const Tensor forecasts = model_for(data.encoding, "flatten(); linear()").predict(table_of(towns));
  CHECK(near(slice(isnan(forecasts), 0, 4, 8), {1, 1, 0, 0}));
  CHECK(sum(isnan(forecasts)).item() == 6);
}

TEST_CASE("several series in one file are refused by name, but one series' months are not") {
  const DataOptions windowed{.targets = {"level"}, .window = 3};
  CHECK_FAILS(prepared(towns, windowed), "E_DATA", "series = town");
  CHECK_FAILS(prepared(replaced(towns, ",t", "-01-01,t"), windowed), "repeated time", "series");
  const auto by_month = [](int i) { return fmt::format("{},{},{}", 2000 + i / 12, 1 + i % 12, i); };
  CHECK(prepared(lines_of("year,month,level", 48, by_month), windowed).train.rows() > 0);
}

TEST_CASE("a window shows the future of a known input, for the whole horizon") {
  const std::string text =
      lines_of("price,y", 30, [](int i) { return fmt::format("{}.5,{}", i, i * i % 7); });
  const Prepared data = prepared(text, {.targets = {"y"}, .window = 2, .horizon = 3, .known = {"price"}});
  const Tensor window = data.train.gather(0, 1).x;
  std::map<std::string, Tensor> seen;
  for (size_t i = 0; const Feature& input : data.encoding.inputs)
    seen[input.title()] = select(window, 2, data.encoding.offsets()[i++]) * input.scale + input.mean;
  CHECK(near(seen.at("price"), {0.5, 1.5}));
  CHECK(near(seen.at("price+1"), {1.5, 2.5}));
  CHECK(near(seen.at("price+3"), {3.5, 4.5}));
  const Tensor forecasts =
      model_for(data.encoding, "flatten(); linear()").predict(table_of(text + "30.5,\n"));
  CHECK(near(slice(isnan(select(forecasts, 1, 0)), 0, 26, 31), {0, 0, 1, 1, 1}));
}

TEST_CASE("a forecast says which time it is for") {
  CHECK(times_after({"2023-12-28", "2023-12-29", "2023-12-30", "2023-12-31"}) == "2024-01-01,2024-01-02\n");
  CHECK(times_after({"2023-09", "2023-10", "2023-11", "2023-12"}) == "2024-01,2024-02\n");
  CHECK(times_after({"30.10.2023", "30.11.2023", "31.12.2023", "31.01.2024"}) == "2024-02-29,2024-03-31\n");
  CHECK(times_after({"2023-01-01", "2023-04-01", "2023-07-01", "2023-10-01"}) == "2024-01-01,2024-04-01\n");
  CHECK(times_after({"2024-01-01 20:00", "2024-01-01 21:00", "2024-01-01 22:00"}) ==
        "2024-01-01 23:00:00,2024-01-02 00:00:00\n");
  CHECK(times_after({"2024-01-03", "2024-01-04", "2024-01-05", "2024-01-08", "2024-01-09", "2024-01-10",
                     "2024-01-11"}) == "2024-01-12,2024-01-15\n");  // over a weekend
  CHECK(times_after({"1990", "1995", "2000"}) == "2005,2010\n");
}

TEST_CASE("a series knows its season, and whether it drifts") {
  const auto wave = [](double drift) {
    return prepared(
        lines_of("y", 300,
                 [=](int i) { return fmt::format("{}", std::sin(i * std::numbers::pi / 3) + drift * i); }),
        {.targets = {"y"}, .window = 8, .horizon = 7});
  };
  const Prepared level = wave(0);
  CHECK(level.encoding.season == 6);
  CHECK(near(everything(level.valid)["last season"], everything(level.valid).y));
  CHECK_FALSE(level.wanders);
  CHECK(wave(0.01).wanders);
}
