#include <csignal>

#include "program.hpp"

using namespace xtape::testing;

TEST_CASE("the precision flag changes a run's products, and stays with the run when it resumes") {
  const Workplace place;
  const std::string train =
      "train houses.csv --target price --net 'linear(8); feed_forward(8); linear()' --steps 500 --patience "
      "0 ";
  place.must(train + "--out plain");
  place.must(train + "--precision bf16 --out whole");
  CHECK((place.read("whole/model.safetensors") != place.read("plain/model.safetensors")));

  Process cut(place, "exec $X " + train + "--precision bf16 --out cut --checkpoint-seconds 0");
  wait_until([&] { return place.has("cut/checkpoint.safetensors"); });
  cut.send(SIGKILL);
  cut.wait();
  place.must("resume cut");
  CHECK((place.read("cut/model.safetensors") == place.read("whole/model.safetensors")));

  CHECK(place.xtape(train + "--precision bf16 --dtype float64").ended(2, {"float32"}));
  CHECK(place.xtape(train + "--precision half").ended(2, {"bf16"}));
  CHECK(place.xtape("bench --precision bf16 --only table --seconds 0.01").ended(0));
}
