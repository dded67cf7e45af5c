#include <fmt/format.h>

#include <csignal>

#include "program.hpp"

using namespace xtape::testing;

#ifndef XTAPE_MPIRUN

TEST_CASE("the flag --mpi says how to get MPI") {
  CHECK(Workplace().xtape("train --task spirals --mpi").ended(2, {"libopenmpi-dev"}));
}

#else

namespace {

// Over shared memory alone. Open MPI keeps memory to the end, which is no leak of ours.
const std::string mpirun = "ASAN_OPTIONS=detect_leaks=0 exec " XTAPE_MPIRUN
                           " --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader"
                           " --mca oob_tcp_if_include lo --mca odls_base_sigkill_timeout 0 ";
const std::string shared_run =
    "train houses.csv --target price --net 'linear(8); feed_forward(8); linear()' --dtype float64 --batch 7 "
    "--patience 0 --json ";

double valid_loss(const Outcome& outcome) {
  REQUIRE(outcome.ended(0));
  return outcome.json()["valid"]["loss"];
}

}  // namespace

TEST_CASE("two ranks train folds with weights as one process does") {
  const Workplace place;
  const std::string folded = shared_run + "--steps 30 --folds 3 --weight area";
  CHECK(valid_loss(place.shell(mpirun + "-n 2 $X " + folded + " --mpi")) ==
        Approx(valid_loss(place.xtape(folded))).epsilon(1e-6));
}

TEST_CASE("three ranks give one process's loss, and only the first prints") {
  const Workplace place;
  const Outcome alone = place.xtape(shared_run + "--steps 200");
  const Outcome shared = place.shell(mpirun + "-n 3 $X " + shared_run + "--steps 200 --mpi");
  CHECK(valid_loss(shared) == Approx(valid_loss(alone)).epsilon(1e-6));
  REQUIRE(shared.err.find("Budget") != std::string::npos);
  CHECK(shared.err.find("Budget") == shared.err.rfind("Budget"));
  CHECK(!place.has("runs/houses-3"));
}

TEST_CASE("after one rank is killed, the run resumes on another number of ranks") {
  const Workplace place;
  const std::string run = shared_run + "--steps 1000 ";
  place.write("rank.sh", "echo $$ > rank$OMPI_COMM_WORLD_RANK; exec \"$@\"");
  Process job(place, mpirun + "-n 3 sh rank.sh $X " + run + "--mpi --out cut --checkpoint-seconds 0");
  wait_until([&] { return place.has("cut/metrics.jsonl") && !place.read("cut/metrics.jsonl").empty(); });
  kill(std::stoi(place.read("rank1")), SIGKILL);
  CHECK(job.wait().status != 0);
  CHECK(valid_loss(place.shell(mpirun + "-n 2 $X resume cut --mpi --json")) ==
        Approx(valid_loss(place.xtape(run))).epsilon(1e-6));
}

TEST_CASE("a program may connect many times, and use MPI beside xtape") {
  const std::string host = mpirun + "--bind-to none -n 2 " XTAPE_MPI_HOST;
  for (const char* argument : {"", " own"}) {
    const Outcome outcome = Workplace().shell(host + argument);
    CHECK(outcome.ended(0));
    CHECK(outcome.out == "all held\nall held\n");
  }
}

TEST_CASE("ranks with different settings refuse to start, and one rank's error ends them all") {
  const Workplace place;
  const auto pair = [&](const std::string& first, const std::string& second) {
    return place.shell(
        fmt::format("{0}-n 1 $X {1}--mpi {2} : -n 1 $X {1}--mpi {3}", mpirun, shared_run, first, second));
  };
  CHECK(pair("--seed 1", "--seed 2").ended(1, {"different"}));
  CHECK(pair("--out houses.csv", "").ended(1, {"houses.csv", "rank 0"}));
}

#endif
