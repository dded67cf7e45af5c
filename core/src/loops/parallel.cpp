#include "parallel.hpp"

#include <tbb/info.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include <xtape/check.hpp>
#include <xtape/runtime.hpp>

#include "machine.hpp"

// The threads are oneTBB's, but its parallel_for takes 3 µs to fork and join, which is a tenth of a small
// model's step. So a worker, once called, stays at a seat for a while and is handed shares directly.
namespace xtape {
namespace {

constinit std::atomic<int> chosen_threads = 0;

/// Longer than the serial stretches within a training step, and too short to cost an idle program anything.
constexpr std::chrono::microseconds linger(200);

/// Spins for longer than most gaps between operations, since a yield takes a microsecond to come back from,
/// then lets any other thread have the core. Returns false if it gave up at the deadline.
template <class Condition>
bool wait_until(Condition condition, std::chrono::steady_clock::time_point deadline) {
  do {
    for (int spin = 0; spin < 1024; ++spin) {
      if (condition()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

class Seat;
/// Within a share, the seats that it may divide its own work among, its own first. Outside any, none.
constinit thread_local std::span<Seat* const> own_seats;

struct Share {
  const std::function<void(int64_t, int64_t)>* body;
  int64_t begin, end;
  std::span<Seat* const> seats;

  std::exception_ptr run() const noexcept {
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

/// Where one worker waits. A seat gets the same share each time, so the rows that it made are in its cache.
class alignas(64) Seat {
 public:
  void offer(const Share& share) {
    share_ = share;
    state_ = State::offered;
    if (called_ || called_.exchange(true)) return;
    static tbb::task_arena workers;
    // ThreadSanitizer cannot see oneTBB's own hand-over, and would report it falsely without this.
    static constinit std::mutex handover;
    const std::lock_guard lock(handover);
    workers.enqueue([this] {
      std::unique_lock{handover}.unlock();
      attend();
    });
  }

  /// Runs the share here if no worker has come for it, so that a busy machine never leaves the caller
  /// waiting.
  std::exception_ptr collect() {
    if (state_ == State::offered) take();
    wait_until([&] { return state_ == State::done; }, std::chrono::steady_clock::time_point::max());
    return error_ ? std::exchange(error_, nullptr) : nullptr;
  }

  Seat* next_spare = nullptr;

 private:
  enum class State { done, offered, running };

  void take() {
    State expected = State::offered;
    if (!state_.compare_exchange_strong(expected, State::running)) return;
    error_ = share_.run();
    state_.store(State::done, std::memory_order_release);
  }

  void attend() {
    while (wait_until([&] { return state_ == State::offered; }, std::chrono::steady_clock::now() + linger))
      take();
    called_ = false;
  }

  std::atomic<State> state_ = State::done;
  std::atomic<bool> called_ = false;
  Share share_ = {};
  std::exception_ptr error_;
};

/// Each of the user's threads has its own seats, so that none waits for another's work. A worker may still be
/// at one when that thread ends, so seats are passed on to later threads and never freed.
class ThreadSeats {
 public:
  std::span<Seat* const> first(size_t count) {
    while (seats_.size() < count) {
      const std::lock_guard lock(mutex_);
      seats_.push_back(spare_ ? std::exchange(spare_, spare_->next_spare) : new Seat);
    }
    return {seats_.data(), count};
  }
  ~ThreadSeats() {
    const std::lock_guard lock(mutex_);
    for (Seat* seat : seats_) seat->next_spare = std::exchange(spare_, seat);
  }

 private:
  static inline constinit std::mutex mutex_;
  static inline constinit Seat* spare_ = nullptr;
  std::vector<Seat*> seats_;
};

std::span<Seat* const> available_seats() {
  static thread_local ThreadSeats seats;
  return own_seats.empty() ? seats.first(num_threads()) : own_seats;
}

}  // namespace

void set_num_threads(int count) {
  require(count >= 0 && count <= 4096, "set_num_threads", "expected 1 to 4096, or 0 for the default, got {}",
          count);
  chosen_threads = count;
}

int num_threads() {
  static const int by_default = default_thread_count(tbb::info::default_concurrency(), container_limits());
  const int chosen = chosen_threads;
  return chosen > 0 ? chosen : by_default;
}

void run_shares(int64_t count, double worthwhile, const std::function<void(int64_t, int64_t)>& body) {
  const auto seats = available_seats();
  const auto shares = static_cast<int64_t>(std::min<double>({worthwhile, 1.0 * count, 1.0 * seats.size()}));
  if (shares < 2) return body(0, count);
  const size_t seats_each = seats.size() / shares;
  const auto share = [&](int64_t i) {
    return Share{&body, count * i / shares, count * (i + 1) / shares,
                 seats.subspan(i * seats_each, seats_each)};
  };
  for (int64_t i = 1; i < shares; ++i) seats[i * seats_each]->offer(share(i));
  std::exception_ptr first_error = share(0).run();
  for (int64_t i = 1; i < shares; ++i) {
    const std::exception_ptr error = seats[i * seats_each]->collect();
    if (!first_error) first_error = error;
  }
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace xtape
