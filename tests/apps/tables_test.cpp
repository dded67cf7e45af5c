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

TEST_CASE("--case settles labels that could be one or two") {
  const Workplace place;
  place.write("a.csv", "x,y\n1.5,Co\n2.5,CO\n3.5,Fe\n4.5,Co\n5.5,CO\n6.5,Fe\n");
  CHECK(place.xtape("train a.csv --target y").ended(1, {"E_DATA", "--case ignore", "--case match"}));
  CHECK(place.xtape("train a.csv --target y --steps 1 --case match").ended(0, {"3 classes"}));
  CHECK(place.xtape("train a.csv --target y --steps 1 --case ignore").ended(0, {"merged", "2 classes"}));
  CHECK(place.xtape("train a.csv --target y --case upper").ended(2, {"--case"}));
}
