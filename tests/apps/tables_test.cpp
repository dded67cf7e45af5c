// The data libraries' options, as flags.
#include "program.hpp"

using namespace xtape::testing;

TEST_CASE("messages about data name flags, and leave the user's text alone") {
  const Workplace place;
  place.write("a.csv", "`date_format`,y\n01/02/2019,1\n01/03/2019,2\n01/04/2019,3\n");
  CHECK(place.xtape("train a.csv --target y").ended(1, {"\"`date_format`\"", "--date-format %d/%m/%Y"}));
  place.write("b.csv", "a,a,y\n1,2,3\n");
  CHECK(place.xtape("train b.csv --target y").ended(1, {"--header none"}));
  CHECK(place.xtape("train houses.csv --target price --ignore price").ended(1, {"--ignore: "}));
}

TEST_CASE("the flag --case settles labels that could be one or two") {
  const Workplace place;
  place.write("a.csv", "x,y\n1.5,Co\n2.5,CO\n3.5,Fe\n4.5,Co\n5.5,CO\n6.5,Fe\n");
  CHECK(place.xtape("train a.csv --target y").ended(1, {"E_DATA", "--case ignore", "--case match"}));
  CHECK(place.xtape("train a.csv --target y --steps 1 --case match").ended(0, {"3 classes"}));
  CHECK(place.xtape("train a.csv --target y --steps 1 --case ignore").ended(0, {"merged", "2 classes"}));
  CHECK(place.xtape("train a.csv --target y --case upper").ended(2, {"--case"}));
}

// Version 0.1.0 wrote both runs, of a table that today's rules would read otherwise.
TEST_CASE("a stopped run of format 1 ends as the run that never stopped") {
  const Workplace place;
  const std::filesystem::path stored = fixture("model/fixtures/format1");
  copy(stored / "stopped", place / "run");
  copy(stored / "shops.csv", place / "shops.csv");
  const auto finished = xtape::read_safetensors(stored / "finished.safetensors").tensors;
  const auto weight = [&] {
    return xtape::read_safetensors(place / "run/model.safetensors").tensors.at("n0.weight");
  };
  CHECK_FALSE(near(weight(), finished.at("n0.weight")));
  place.must("resume run");
  CHECK(near(weight(), finished.at("n0.weight")));
}
