#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <span>
#include <utility>

#include <xtape/detail/float_mode.hpp>

// Shares are equal, but cores are not: another program may slow one down. So a long share is taken a piece at
// a time, in plain view, and a thread with nothing to do takes the next piece of anyone's.
namespace xtape::sharing {

/// A piece is long enough to repay its data's move to another cache, and short enough to leave little to wait
/// for.
constexpr double least_piece_nanoseconds = 50'000;
constexpr int64_t most_pieces = 8;

class Seat;
/// Within a share, the seats that it may divide its own work among, its own first. Outside any, none.
inline constinit thread_local std::span<Seat* const> own_seats;

/// Part of a loop, for one thread.
struct Range {
  const std::function<void(int64_t, int64_t)>* body;
  int64_t begin, end;

  Range part(int64_t number, int64_t parts) const {
    return {body, begin + (end - begin) * number / parts, begin + (end - begin) * (number + 1) / parts};
  }
  std::exception_ptr run(std::span<Seat* const> seats) const noexcept {
    const StandardFloatMode standard;
    const auto outer = std::exchange(own_seats, seats);
    std::exception_ptr error;
    try {
      (*body)(begin, end);
    } catch (...) {
      error = std::current_exception();
    }
    own_seats = outer;
    return error;
  }
};

/// The pieces of one share, where other threads can see them.
class alignas(64) Pieces {
 public:
  /// False if another share is here.
  bool open(const Range& range, int64_t count) {
    if (is_open_.exchange(true)) return false;
    range_ = range;
    untaken_ = unfinished_ = count_ = count;
    return true;
  }
  /// False if there was none left.
  bool run_next(std::span<Seat* const> seats) {
    int64_t untaken = untaken_;
    while (untaken > 0 && !untaken_.compare_exchange_weak(untaken, untaken - 1)) {
    }
    if (untaken == 0) return false;
    errors_[count_ - untaken] = range_.part(count_ - untaken, count_).run(seats);
    --unfinished_;
    return true;
  }
  bool are_finished() const { return unfinished_ == 0; }
  /// Gives the earliest error.
  std::exception_ptr close() {
    std::exception_ptr earliest;
    for (int64_t i = count_ - 1; i >= 0; --i)
      if (errors_[i]) earliest = std::exchange(errors_[i], nullptr);
    is_open_ = false;
    return earliest;
  }

 private:
  std::atomic<int64_t> untaken_ = 0, unfinished_ = 0;
  std::atomic<bool> is_open_ = false;
  Range range_ = {};
  int64_t count_ = 0;
  std::exception_ptr errors_[most_pieces];
};

}  // namespace xtape::sharing
