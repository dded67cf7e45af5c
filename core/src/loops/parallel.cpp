#include "parallel.hpp"

#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <utility>

#include <xtape/check.hpp>
#include <xtape/runtime.hpp>

#include "machine.hpp"

namespace xtape {
namespace {

constinit std::atomic<int> chosen_threads = 0;
/// Within a share, the threads that it may split among; outside any, 0.
constinit thread_local int nested_threads = 0;

/// Each of the user's threads has its own arena, so that none waits for another's work.
tbb::task_arena& own_arena() {
  static const int cores = tbb::info::default_concurrency();
  static thread_local tbb::task_arena arena(1);
  const int wanted = std::min(num_threads(), cores);
  if (arena.max_concurrency() != wanted) {
    arena.terminate();
    arena.initialize(wanted);
  }
  return arena;
}

class Nested {
 public:
  explicit Nested(int threads) : outer_(std::exchange(nested_threads, threads)) {}
  ~Nested() { nested_threads = outer_; }

 private:
  int outer_;
};

int available_threads() { return nested_threads > 0 ? nested_threads : num_threads(); }

}  // namespace

void set_num_threads(int count) {
  require(count >= 0, "set_num_threads", "expected a count, or 0 for the default, got {}", count);
  chosen_threads = count;
}

int num_threads() {
  static const int by_default = default_thread_count(tbb::info::default_concurrency(), container_limits());
  const int chosen = chosen_threads;
  return chosen > 0 ? chosen : by_default;
}

int thread_shares(double nanoseconds) {
  return static_cast<int>(std::clamp<double>(nanoseconds / least_share_nanoseconds, 1, available_threads()));
}

void run_shares(int64_t count, int shares, const std::function<void(int64_t, int64_t)>& body) {
  shares = static_cast<int>(std::min<int64_t>(shares, count));
  const int threads_each = available_threads() / shares;
  const auto run_share = [&](int share) {
    const Nested nested(std::max(threads_each, 1));
    body(count * share / shares, count * (share + 1) / shares);
  };
  // A static partition gives a thread the same share each time, so the rows that it made are in its cache.
  const auto run_all = [&] { tbb::parallel_for(0, shares, run_share, tbb::static_partitioner()); };
  nested_threads > 0 ? run_all() : own_arena().execute(run_all);
}

}  // namespace xtape
