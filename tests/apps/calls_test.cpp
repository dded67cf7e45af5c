// Flags, configuration files, errors and exit statuses.
#include "program.hpp"

using namespace xtape::testing;

TEST_CASE("a wrong call ends with 2, names its cause and makes no folder") {
  const Workplace place;
  const std::string train = "train houses.csv --target price ";
  const std::vector<std::pair<std::string, std::string>> calls{
      {"", "command"},
      {"trian", "trian"},
      {"train", "data"},
      {"train houses.csv", "--target"},
      {"train --task spiral", "spirals"},
      {train + "--colour red", "--colour"},
      {train + "--context 8", "only one"},
      {train + "--lr nan", "--lr"},
      {train + "--batch 0", "--batch"},
      {train + "--steps 99999999999999999999", "--steps"},
      {train + "--steps 5 --epochs 5", "not both"},
      {train + "--valid-fraction 1", "below 1"},
      {train + "--horizon 3", "--window"},
      {train + "--header top", "--header"},
      {train + "--separator ab", "--separator"},
      {train + "--folds 1 --steps 9 --valid-fraction 0 --patience 3", "validation"},
      {"summary --net 'linear(3)' --input B,x", "--input"},
      {"predict model", "data"}};
  for (const auto& [arguments, word] : calls) {
    INFO(arguments);
    CHECK(place.xtape(arguments).ended(2, {word}));
  }
  CHECK(!place.has("runs"));
}

TEST_CASE("bad input ends with 1, names its cause and makes no folder") {
  const Workplace place;
  const std::string train = "train houses.csv --target price ";
  CHECK(place.xtape("train absent.csv --target price").ended(1, {"E_IO", "absent.csv"}));
  CHECK(place.xtape("train houses.csv --target prise").ended(1, {"prise"}));
  CHECK(place.xtape(train + "--net 'liner(3)'").ended(1, {"E_SYNTAX", "linear"}));
  CHECK(place.xtape(train + "--net 'linear(3)'").ended(1, {"E_CONSTRAINT"}));
  CHECK(place.xtape(train + "--net 'linear(2000000); linear(2000000); linear()'").ended(1, {"memory limit"}));
  CHECK(place.xtape("eval houses.csv houses.csv").ended(1, {"E_DATA", "houses.csv"}));
  CHECK(place.xtape(train + "--net-file /dev/zero").ended(1, {"1 MiB"}));
  CHECK(place.xtape(train + "--config absent.toml").ended(1, {"E_IO", "absent.toml"}));
  CHECK(place.xtape("resume .").ended(1, {"no checkpoint"}));
  CHECK(!place.has("runs"));
}

TEST_CASE("a run that diverges says where, and what to try") {
  const Workplace place;
  CHECK(place.xtape("train houses.csv --target price --optimizer sgd --lr 1e6")
            .ended(1, {"E_NUMERIC", "steps", "learning rate"}));
}

TEST_CASE("each command's help has an example") {
  const Workplace place;
  for (const std::string command :
       {"train", "resume", "eval", "predict", "generate", "summary", "export", "bench"}) {
    const std::string help = place.must(command + " --help").out;
    CHECK(contains(help.substr(help.find("Examples:")), "xtape " + command + " "));
  }
}

TEST_CASE("a configuration file gives flags, and the command line overrides it") {
  const Workplace place;
  place.write("run.toml",
              "\xEF\xBB\xBF# houses\r\n[train]\r\ndata = \"houses.csv\"\r\ntarget = [\"price\"]\r\n"
              "net = 'linear(4); feed_forward(8, activation=\"relu\"); linear()'\r\n"
              "valid_fraction = 0.25  # a quarter\r\nepochs = 2\r\njson = true\r\n");
  const auto configured = place.must("train --config run.toml").json();
  CHECK(configured["valid"]["rows"] == 50);
  CHECK(configured["steps"] == 10);
  const auto overridden = place.must("train --config run.toml --steps 012 --valid-fraction 0.5").json();
  CHECK(overridden["valid"]["rows"] == 100);
  CHECK(overridden["steps"] == 12);

  place.write("typo.toml", "epoch = 3\n");
  CHECK(place.xtape("train --config typo.toml").ended(2, {"typo.toml", "epoch"}));
  place.write("other.toml", "[predict]\nepochs = 3\n");
  CHECK(place.xtape("train --task spirals --config other.toml").ended(2, {"[predict]"}));
  place.write("none.toml", "ignore = []\n");
  place.must("train houses.csv --target price --steps 1 --config none.toml");
  place.write("bad.toml", "batch = -3\n");
  CHECK(place.xtape("train --task spirals --config bad.toml").ended(2, {"--batch"}));
}

TEST_CASE("no output overwrites an input") {
  const Workplace place;
  place.must("train houses.csv --target price --steps 1 --out run");
  create_symlink(place / "houses.csv", place / "link.csv");
  CHECK(place.xtape("predict run houses.csv --out link.csv").ended(2, {"overwrite"}));
  CHECK(place.xtape("predict run houses.csv --out run/checkpoint.safetensors").ended(2, {"overwrite"}));
  CHECK(place.xtape("export run --to ./run/model.safetensors").ended(2, {"overwrite"}));
  CHECK(place.xtape("export run --to model.pt").ended(2, {".hpp"}));
}

TEST_CASE("a column's name may hold commas and brackets") {
  const Workplace place;
  place.write(
      "odd.csv",
      "\"Price, USD\",[kW],a,b\n1.5,2.5,3.5,1.25\n2.5,1.5,0.5,3.25\n4.5,0.5,1.5,2.25\n0.5,3.5,2.5,0.25\n");
  const auto header_for = [&](const std::string& target) {
    const std::string run =
        place.must("train odd.csv --steps 1 --json --target '" + target + "'").json()["out"];
    return lines_of(place.must("predict " + run + " odd.csv").out).front();
  };
  CHECK(header_for("Price, USD") == "\"Price, USD\"");
  CHECK(header_for("[kW]") == "[kW]");
  CHECK(header_for("a,b") == "a,b");
}

TEST_CASE("closed streams cost nothing, and a full one is an error") {
  const Workplace place;
  place.must("train houses.csv --target price --steps 9 --out open");
  place.must("train houses.csv --target price --steps 9 --out closed 2>&-");
  CHECK((place.read("closed/model.safetensors") == place.read("open/model.safetensors")));

  // Descriptor 4 is a pipe whose reader has gone.
  const std::string broken = "rm -f pipe; mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; exec $X ";
  CHECK(place.shell(broken + "train houses.csv --target price --steps 9 2>&4").ended(0));
  const Outcome unread = place.shell(broken + "predict open houses.csv >&4");
  CHECK(unread.ended(0));
  CHECK(unread.err.empty());
  CHECK(place.xtape("predict open houses.csv >/dev/full").ended(1, {"E_IO", "stdout"}));
}
