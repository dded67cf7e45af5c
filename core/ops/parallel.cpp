#include <algorithm>
#include <atomic>

#include <xtape/check.hpp>
#include <xtape/detail/sharing.hpp>
#include <xtape/parallel.hpp>
#include <xtape/random.hpp>
#include <xtape/tape.hpp>

// A user's loop body may do anything, so nothing that it can see may depend on which thread runs it.
namespace xtape {
namespace {

/// Enough to balance 64 threads, and few enough that setting each one up costs nothing.
constexpr int64_t most_ranges = 256;

/// SplitMix64's finaliser: nearby numbers give unrelated ones.
uint64_t scrambled(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// Gives this thread another random stream for a scope.
class BorrowedStream {
 public:
  explicit BorrowedStream(uint64_t seed) { manual_seed(seed); }
  ~BorrowedStream() { set_generator_state(own_); }

 private:
  GeneratorState own_ = generator_state();
};

}  // namespace

void detail::run_ranges(int64_t count, const std::function<void(int64_t, int64_t)>& body,
                        ParallelOptions options) {
  require(count >= 0 && options.nanoseconds_each >= 0, "parallel_for",
          "the count and the time must not be negative, got {} and {}", count, options.nanoseconds_each);
  if (count == 0) return;
  const double nanoseconds = options.nanoseconds_each * static_cast<double>(count);
  const auto ranges = static_cast<int64_t>(
      std::clamp<double>(nanoseconds / least_share_nanoseconds, 1, std::min(count, most_ranges)));
  const auto start_of = [&](int64_t range) {
    return range * (count / ranges) + std::min(range, count % ranges);
  };

  const GeneratorState caller = generator_state();
  const uint64_t loop_seed = scrambled(scrambled(caller.seed) + caller.draws + 1);
  std::atomic<bool> has_drawn = false;
  share_each(ranges, nanoseconds, [&](int64_t range) {
    const NoGrad paused;
    const BorrowedStream stream(scrambled(loop_seed + range));
    body(start_of(range), start_of(range + 1));
    if (generator_state().draws > 0) has_drawn = true;
  });
  // The whole loop counts as one draw, so the next one gets other numbers.
  if (has_drawn) set_generator_state({.seed = caller.seed, .draws = caller.draws + 1});
}

}  // namespace xtape
