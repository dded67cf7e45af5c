#pragma once

#include <concepts>
#include <cstdint>
#include <functional>

// Loops on xtape's threads, for operations of your own.
namespace xtape {

struct ParallelOptions {
  /// About how long one item takes, so that a short loop stays on the calling thread. By default any item is
  /// worth a thread.
  double nanoseconds_each = 1e6;
};

namespace detail {
void run_ranges(int64_t count, const std::function<void(int64_t, int64_t)>& body, ParallelOptions options);
}

/// Calls `body(begin, end)` on ranges that cover 0 to `count`, several at once, and waits for them all.
/// The ranges, and the random numbers that each draws, are the same at any thread count. The body may run
/// operations, which the caller's tape does not record, and may loop in parallel itself. If it throws, the
/// caller gets the exception of the earliest range, and later ranges may or may not have run.
template <std::invocable<int64_t, int64_t> Body>
void parallel_for(int64_t count, Body&& body, ParallelOptions options = {}) {
  detail::run_ranges(count, std::ref(body), options);
}

/// The same for `body(i)`.
template <std::invocable<int64_t> Body>
void parallel_each(int64_t count, Body&& body, ParallelOptions options = {}) {
  const auto each_of_range = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(i);
  };
  parallel_for(count, each_of_range, options);
}

}  // namespace xtape
