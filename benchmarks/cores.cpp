// How well a training step would use more cores than this machine has: xtape_cores WORKLOADS.json [NAME...]
//
// The step is cut up as it would be for that many threads, but the shares of each loop run one after another,
// and are timed. A loop then counts as its slowest share plus a handover. That includes all serial work,
// uneven shares and repeated packing. It leaves out what cores contend for, such as memory bandwidth; and it
// leaves out the help that an idle thread gives to a busy one.
#include <fmt/core.h>

#include <chrono>

#include <xtape/runtime.hpp>

#include "loops/parallel.hpp"
#include "workloads.hpp"

namespace {

using namespace xtape;
using Clock = std::chrono::steady_clock;

/// What it takes to hand out a loop's shares, and to hear that all are done.
constexpr double handover_seconds = 1e-6, seconds_for_each_share = 0.1e-6;

enum class Event { loop_begins, share_ends, loop_ends, step_ends };

/// The events of a step, each with the time since the one before. Every step has the same events, and each
/// time is the least that was seen, since the slowest of many shares would otherwise measure only the noise.
class Timeline {
 public:
  void begin_step() { next_ = 0, last_ = Clock::now(); }
  void note(Event event) {
    const double seconds = std::chrono::duration<double>(Clock::now() - last_).count();
    if (next_ == moments_.size()) moments_.push_back({event, seconds});
    moments_[next_].seconds = std::min(moments_[next_].seconds, seconds);
    ++next_, last_ = Clock::now();
  }

  /// If the shares of each loop ran at once.
  double seconds() const {
    struct Loop {
      double current_share = 0, slowest_share = 0, handover = handover_seconds;
    };
    std::vector<Loop> open(1);
    for (const auto& [event, seconds] : moments_) {
      Loop& loop = open.back();
      loop.current_share += seconds;
      if (event == Event::loop_begins) open.emplace_back();
      if (event == Event::share_ends) {
        loop.slowest_share = std::max(loop.slowest_share, std::exchange(loop.current_share, 0));
        loop.handover += seconds_for_each_share;
      }
      if (event == Event::loop_ends) {
        open[open.size() - 2].current_share += loop.slowest_share + loop.handover;
        open.pop_back();
      }
    }
    return open.front().current_share;
  }

 private:
  struct Moment {
    Event event;
    double seconds;
  };
  std::vector<Moment> moments_;
  size_t next_ = 0;
  Clock::time_point last_;
};

Timeline timeline;

void time_shares(int64_t shares, const std::function<void(int64_t)>& run_share) {
  if (shares == 1) return run_share(0);
  timeline.note(Event::loop_begins);
  for (int64_t share = 0; share < shares; ++share) {
    run_share(share);
    timeline.note(Event::share_ends);
  }
  timeline.note(Event::loop_ends);
}

double step_seconds(cli::TrainingStep& step, int threads) {
  constexpr int rounds = 8;
  set_num_threads(threads);
  step();  // the first also makes the optimizer's moments
  timeline = {};
  for (int round = 0; round < rounds; ++round) {
    timeline.begin_step();
    step();
    timeline.note(Event::step_ends);
  }
  return timeline.seconds();
}

}  // namespace

int main(int argc, char** argv) {
  rehearse_shares = time_shares;
  for (const cli::Workload& workload :
       cli::read_workloads(argc > 1 ? argv[1] : "", {argv + std::min(argc, 2), argv + argc})) {
    cli::TrainingStep step(workload);
    const double alone = step_seconds(step, 1);
    fmt::print("{:<20} {:>9.0f} us on 1 core", workload.name, alone * 1e6);
    for (const int cores : {2, 4, 16}) {
      const double seconds = step_seconds(step, cores);
      fmt::print("; {:>7.0f} on {}, {:>3.0f}% busy", seconds * 1e6, cores, 100 * alone / (cores * seconds));
    }
    fmt::print("\n");
  }
}
