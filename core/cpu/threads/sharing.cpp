#include <xtape/detail/sharing.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include <xtape/detail/platform.hpp>
#include <xtape/runtime.hpp>

#include "pieces.hpp"
#include "workers.hpp"

// Waking a thread takes microseconds, which is a tenth of a small model's step. So a worker, once called,
// stays at a seat for a while, and is handed its shares of each loop directly.
namespace xtape::sharing {

using Clock = std::chrono::steady_clock;

/// Longer than the serial stretches within a training step, and too short to cost an idle program anything.
constexpr std::chrono::microseconds linger(200);

/// A thread's part of a loop, and the seats that it may divide its own loops among.
struct Share {
  Range range;
  int64_t pieces;
  std::span<Seat* const> seats;

  std::exception_ptr run() const noexcept;
};

/// Where one worker waits. A seat gets the same share each time, so the rows that it made are in its cache.
class alignas(64) Seat final : public Errand {
 public:
  void offer(const Share& share) {
    share_ = share;
    state_ = State::offered;
    const int generation = generation_of_workers();
    if (called_in_ != generation && called_in_.exchange(generation) != generation) send_worker(*this);
  }

  /// Runs the share here if no worker has come for it, so that a busy machine never leaves the caller
  /// waiting.
  std::exception_ptr collect(Seat& callers) {
    if (state_ == State::offered) take();
    callers.help_until([&] { return state_ == State::done; });
    return error_ ? std::exchange(error_, nullptr) : nullptr;
  }

  /// Runs a share whose first seat this is.
  std::exception_ptr run_in_pieces(const Share& share) {
    for (Pieces& pieces : pieces_) {
      if (!pieces.open(share.range, share.pieces)) continue;
      while (pieces.run_next(share.seats)) {
      }
      help_until([&] { return pieces.are_finished(); });
      return pieces.close();
    }
    return share.range.run(share.seats);
  }

  /// Whether a thread at another seat of the ring is looking for pieces.
  bool has_helper() const {
    for (const Seat* seat = neighbour; seat != this; seat = seat->neighbour)
      if (seat->is_looking_.load(std::memory_order_relaxed) && seat->state_ == State::done) return true;
    return false;
  }

  /// The seats of one user's thread form a ring.
  std::atomic<Seat*> neighbour = this;
  Seat* next_spare = nullptr;

 private:
  enum class State { done, offered, running };

  void take() {
    State expected = State::offered;
    if (!state_.compare_exchange_strong(expected, State::running)) return;
    error_ = share_.run();
    state_.store(State::done, std::memory_order_release);
  }

  /// Runs a piece from any seat of the ring, if there is one.
  bool help() {
    Seat *const own = this, *seat = this;
    do {
      seat = seat->neighbour;
      for (Pieces& pieces : seat->pieces_)
        if (pieces.run_next({&own, 1})) return true;
    } while (seat != this);
    return false;
  }

  /// Spins for longer than most gaps between operations, since a yield takes a microsecond to come back from,
  /// then lets any other thread have the core. Returns false if it gave up at the deadline.
  template <class Condition>
  bool help_until(Condition condition, Clock::time_point deadline = Clock::time_point::max()) {
    constexpr int spins_between_yields = 1024, spins_between_looks = 32;
    // A thread in the midst of a loop's body must not start it again: it may hold a lock, or use a
    // thread_local.
    const bool may_help = own_seats.empty();
    const auto stop_looking = [](Seat* seat) { seat->is_looking_.store(false, std::memory_order_relaxed); };
    const std::unique_ptr<Seat, decltype(stop_looking)> looking(may_help ? this : nullptr, stop_looking);
    if (may_help) is_looking_.store(true, std::memory_order_relaxed);
    do {
      for (int spin = 1; spin <= spins_between_yields; ++spin) {
        if (condition()) return true;
        if (may_help && spin % spins_between_looks == 0 && help()) spin = 0;
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
      }
      std::this_thread::yield();
    } while (Clock::now() < deadline);
    return false;
  }

  void run() noexcept override {
    while (help_until([&] { return state_ == State::offered; }, Clock::now() + linger)) take();
    called_in_ = 0;
    take();  // a share that came just now has called nobody
  }

  std::atomic<State> state_ = State::done;
  /// The generation of workers from which one has been called to this seat, or 0.
  std::atomic<int> called_in_ = 0;
  Share share_ = {};
  std::exception_ptr error_;
  alignas(64) std::atomic<bool> is_looking_ = false;  // apart from what a waiting thread reads
  Pieces pieces_[2];                                  // of a loop, and of one within it
};

std::exception_ptr Share::run() const noexcept {
  return pieces > 1 ? seats.front()->run_in_pieces(*this) : range.run(seats);
}

namespace {

constinit std::mutex spare_seats_mutex;
const HeldAcrossFork<spare_seats_mutex> spare_seats_are_fork_safe;
constinit Seat* spare_seats = nullptr;

/// Each of the user's threads has its own ring of seats, so that none waits for another's work. A worker may
/// still be at one when that thread ends, so rings are passed on to later threads and never freed.
class ThreadSeats {
 public:
  std::span<Seat* const> first(size_t count) {
    if (seats_.empty()) {
      const std::lock_guard lock(spare_seats_mutex);
      seats_.push_back(spare_seats ? std::exchange(spare_seats, spare_seats->next_spare) : new Seat);
    }
    while (seats_.size() < count) {
      Seat& last = *seats_.back();
      if (last.neighbour == seats_.front()) {
        Seat* const added = new Seat;
        added->neighbour = seats_.front();
        last.neighbour = added;
      }
      seats_.push_back(last.neighbour);
    }
    return {seats_.data(), count};
  }
  ~ThreadSeats() {
    const std::lock_guard lock(spare_seats_mutex);
    if (!seats_.empty()) seats_.front()->next_spare = std::exchange(spare_seats, seats_.front());
  }

 private:
  std::vector<Seat*> seats_;
};

std::span<Seat* const> available_seats() {
  if (!own_seats.empty()) return own_seats;
  const int threads = num_threads();
  start_workers(threads);
  return OfThisThread<ThreadSeats>::get().first(threads);
}

int64_t worthwhile(double nanoseconds, double least_nanoseconds, int64_t most) {
  return static_cast<int64_t>(std::clamp<double>(nanoseconds / least_nanoseconds, 1, most));
}

}  // namespace
}  // namespace xtape::sharing

namespace xtape {

int64_t threads_for(double nanoseconds) {
  using namespace sharing;
  return worthwhile(nanoseconds, least_share_nanoseconds, std::ssize(available_seats()));
}

int64_t parts_for(double nanoseconds) {
  using namespace sharing;
  constexpr int64_t most_for_helpers = 4;
  if (own_seats.size() != 1) return threads_for(nanoseconds);
  const int64_t pieces = worthwhile(nanoseconds, least_piece_nanoseconds, most_for_helpers);
  return pieces > 1 && own_seats.front()->has_helper() ? pieces : 1;
}

void run_shares(int64_t count, double nanoseconds, const std::function<void(int64_t, int64_t)>& body) {
  using namespace sharing;
  const auto seats = available_seats();
  const int64_t shares = worthwhile(nanoseconds, least_share_nanoseconds, std::min(count, std::ssize(seats)));
  const int64_t pieces =
      worthwhile(nanoseconds / shares, least_piece_nanoseconds, std::min(count / shares, most_pieces));
  // Within another loop, even one share may get help from threads that have finished theirs.
  if (shares == 1 && (pieces == 1 || own_seats.empty())) return body(0, count);
  const auto share = [&](int64_t i) {
    const size_t first = seats.size() * i / shares, last = seats.size() * (i + 1) / shares;
    return Share{Range{&body, 0, count}.part(i, shares), pieces, seats.subspan(first, last - first)};
  };

  for (int64_t i = 1; i < shares; ++i) {
    const Share offered = share(i);
    offered.seats.front()->offer(offered);
  }
  std::exception_ptr first_error = share(0).run();
  for (int64_t i = 1; i < shares; ++i) {
    const std::exception_ptr error = share(i).seats.front()->collect(*seats.front());
    if (!first_error) first_error = error;
  }
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace xtape
