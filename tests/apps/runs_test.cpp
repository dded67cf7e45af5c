// The run folder's promises: kills, full disks and races lose nothing.
#include <csignal>
#include <random>
#include <thread>

#include "program.hpp"

using namespace xtape::testing;

namespace {

const std::string small_run =
    "train houses.csv --target price --net 'linear(8); feed_forward(8, dropout=0.1); linear()' ";

void check_same_run(const Workplace& place, const std::string& a, const std::string& b) {
  for (const char* file :
       {"/model.safetensors", "/checkpoint.safetensors", "/metrics.jsonl", "/report.svg"}) {
    INFO(file);
    CHECK((place.read(a + file) == place.read(b + file)));
  }
  CHECK(std::distance(std::filesystem::directory_iterator(place / a), {}) == 4);
}

}  // namespace

TEST_CASE("a run that is stopped again and again ends with the same bits") {
  const Workplace place;
  const std::string train = small_run + "--steps 3000 --patience 0 ";
  place.must(train + "--out whole --threads 1");

  // With a checkpoint at every step, most of these moments fall in the middle of a write.
  std::mt19937 random(1);
  std::string command = train + "--out cut", earlier;
  for (const int signal : {SIGINT, SIGKILL, SIGTERM, SIGKILL, SIGKILL, SIGHUP, SIGKILL, SIGTERM, SIGKILL}) {
    Process process(place, "exec $X " + command + " --checkpoint-seconds 0");
    wait_until([&] {
      return place.has("cut/checkpoint.safetensors") && place.read("cut/checkpoint.safetensors") != earlier;
    });
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 5000));
    process.send(signal);
    CHECK(process.wait().ended(128 + signal));
    earlier = place.read("cut/checkpoint.safetensors");
    command = "resume cut";
  }
  place.must("predict cut houses.csv");
  CHECK(place.shell("cd cut; exec $X resume . --threads 2").ended(0));
  check_same_run(place, "cut", "whole");
}

TEST_CASE("a finished run is left as it is, and one killed before its report gets it") {
  const Workplace place;
  place.must(small_run + "--steps 20 --out run");
  const auto written = last_write_time(place / "run");
  CHECK(place.xtape("resume run").ended(0, {"finished"}));
  CHECK(place.xtape(small_run + "--out run").ended(1, {"E_IO", "never overwrites"}));
  CHECK((last_write_time(place / "run") == written));

  copy(place / "run", place / "unreported");
  remove(place / "unreported/report.svg");
  place.must("resume unreported");
  check_same_run(place, "unreported", "run");
}

TEST_CASE("resume refuses a folder in use and changed data, and survives a full disk") {
  const Workplace place;
  Process running(place, "exec $X " + small_run + "--steps 1000000000 --patience 0 --out run");
  wait_until([&] { return place.has("run/checkpoint.safetensors"); });
  CHECK(place.xtape("resume run").ended(1, {"in use"}));
  running.send(SIGTERM);
  CHECK(running.wait().ended(143, {"xtape resume run"}));
  const std::string checkpoint = place.read("run/checkpoint.safetensors"),
                    model = place.read("run/model.safetensors");

  CHECK(place.shell("ulimit -f 1; exec $X resume run --checkpoint-seconds 0").ended(1, {"E_IO"}));
  place.write("houses.csv", place.read("houses.csv") + "h200,50.5,west,130500\n");
  CHECK(place.xtape("resume run").ended(1, {"E_DATA", "houses.csv", "changed"}));
  CHECK((place.read("run/checkpoint.safetensors") == checkpoint));
  CHECK((place.read("run/model.safetensors") == model));
}

TEST_CASE("of runs that race, one gets a named folder, and each gets a numbered one") {
  const Workplace place;
  const auto race = [&](const std::string& flags) {
    return place.shell("for i in 1 2 3 4; do $X " + small_run + "--steps 20 --json " + flags +
                       " & done; wait");
  };
  CHECK(lines_of(race("--out prize").out).size() == 1);
  CHECK(lines_of(race("").out).size() == 4);
  for (const char* number : {"1", "2", "3", "4"})
    check_same_run(place, std::string("runs/houses-") + number, "prize");
}

TEST_CASE("a folder serves no weights until some are trained") {
  const Workplace place;
  const std::string endless =
      "exec $X " + small_run + "--steps 1000000000 --patience 0 --checkpoint-seconds 1e6 --out ";
  for (const int signal : {SIGKILL, SIGHUP}) {
    const std::string run = std::to_string(signal);
    Process running(place, endless + run);
    wait_until([&] { return place.has(run + "/checkpoint.safetensors"); });
    running.send(signal);
    CHECK(running.wait().ended(128 + signal));
    const Outcome served = place.xtape("predict " + run + " houses.csv");
    CHECK((signal == SIGHUP ? served.ended(0) : served.ended(1, {"no trained weights", "resume"})));
  }
  CHECK(place.xtape(small_run + "--optimizer sgd --lr 1e6 --out diverged").ended(1, {"E_NUMERIC"}));
  CHECK(place.xtape("predict diverged houses.csv").ended(1, {"no trained weights"}));
}

TEST_CASE("a run whose first checkpoint does not fit can be started again") {
  const Workplace place;
  CHECK(place.shell("ulimit -f 1; exec $X " + small_run + "--steps 5 --out run 2>/dev/null").ended(1));
  CHECK(!place.has("run"));
  create_directory(place / "run");
  place.write("run/.partial-0", "of a run that was killed");
  place.must(small_run + "--steps 5 --out run");
}

TEST_CASE("a project resumes after a move, and a pipe only with the same data") {
  const Workplace place;
  CHECK(place
            .shell("mkdir -p old/data; cp houses.csv old/data/h.csv; cd old; $X train data/h.csv --target "
                   "price --steps 5; cd ..; mv old new; exec $X resume new/runs/h-1")
            .ended(0));
  CHECK(place.shell("cat houses.csv | $X train /dev/stdin --target price --steps 5 --out piped").ended(0));
  CHECK(place.shell("cat houses.csv | $X resume piped").ended(0));
  CHECK(place.shell("sed '5s/$/1/' houses.csv | $X resume piped").ended(1, {"E_DATA", "changed"}));
}

TEST_CASE("a short run on a long text validates on a part of it") {
  const Workplace place;
  // A tenth of these 2,688,895 characters would be 16,806 rows.
  const Outcome run =
      place.shell("seq 400000 > long.txt; exec $X train long.txt --context 16 --steps 1 --json");
  CHECK(run.ended(0, {"evenly spaced"}));
  CHECK(run.json()["valid"]["rows"] < 12000);
}

TEST_CASE("damage to a checkpoint's settings is reported as damage") {
  const Workplace place;
  place.must(small_run + "--steps 5 --out run");
  CHECK(place.shell("LC_ALL=C sed -i 's/houses.csv/mouses.csv/g' run/checkpoint.safetensors && $X resume run")
            .ended(1, {"E_DATA", "damaged"}));
}
