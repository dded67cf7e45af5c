#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include <xtape/detail/float_mode.hpp>

// The bare loops of xtape's own operations, which take their cost before their body. They leave the tape and
// the generator alone, so a body that runs operations belongs in the loops of <xtape/parallel.hpp>.
namespace xtape {

/// About what it costs to hand work to another thread and to wait for it.
constexpr double least_share_nanoseconds = 1000;

/// Rows tend to stay with one thread from one operation to the next, but weights cross between caches
/// whenever they are shared out, so it takes more work on them to be worth a second thread, or each further
/// one.
constexpr double discounted_for_weights(double nanoseconds) {
  return nanoseconds < 10'000 ? 0 : nanoseconds / 2;
}

constexpr bool is_worth_sharing(double nanoseconds) { return nanoseconds >= 2 * least_share_nanoseconds; }

/// How many threads a loop of this length would get here.
int64_t threads_for(double nanoseconds);

/// How many parts to cut a loop into, where each part has a cost of its own: one for each of its threads or,
/// if others have run out of work meanwhile, a few that those can take.
int64_t parts_for(double nanoseconds);

/// Splits 0 to `count` into a share for each thread that the loop is worth, and runs them.
void run_shares(int64_t count, double nanoseconds, const std::function<void(int64_t, int64_t)>& body);

/// Calls `body(begin, end)` on ranges that cover 0 to `count`, on as many threads as the estimated time for
/// the whole is worth. The ranges depend on the thread count, so results must not depend on them.
template <class Body>
void share_ranges(int64_t count, double nanoseconds, Body body) {
  const StandardFloatMode standard;
  if (count > 1 && is_worth_sharing(nanoseconds)) return run_shares(count, nanoseconds, std::ref(body));
  if (count > 0) body(int64_t{0}, count);
}

/// The same for `body(i)`.
template <class Body>
void share_each(int64_t count, double nanoseconds, Body body) {
  share_ranges(count, nanoseconds, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(i);
  });
}

/// The same as `share_ranges`, for a body that repeats some work at every call, and so is called few times.
template <class Body>
void share_sparingly(int64_t count, double nanoseconds, Body body) {
  const int64_t parts = std::min(count, is_worth_sharing(nanoseconds) ? parts_for(nanoseconds) : 1);
  share_ranges(parts, nanoseconds,
               [&](int64_t begin, int64_t end) { body(count * begin / parts, count * end / parts); });
}

/// Calls `body(first, count)` on runs of elements. Runs start at multiples of 256, so an element meets the
/// same vector code, and the same neighbours, however many threads there are.
template <class Body>
void share_runs(int64_t count, double nanoseconds_each, Body body) {
  constexpr int64_t unit = 256;
  share_ranges(
      (count + unit - 1) / unit, nanoseconds_each * static_cast<double>(count),
      [&](int64_t begin, int64_t end) { body(begin * unit, std::min(end * unit, count) - begin * unit); });
}

}  // namespace xtape
