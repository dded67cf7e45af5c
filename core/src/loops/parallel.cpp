#include "parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include <xtape/runtime.hpp>

#include "lifetime.hpp"
#include "workers.hpp"

// Waking a thread takes microseconds, which is a tenth of a small model's step. So a worker, once called,
// stays at a seat for a while, and is handed its shares of each loop directly.
namespace xtape {
namespace {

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

  void run() noexcept override {
    while (wait_until([&] { return state_ == State::offered; }, std::chrono::steady_clock::now() + linger))
      take();
    called_in_ = 0;
    take();  // a share that came just now has called nobody
  }

  std::atomic<State> state_ = State::done;
  /// The generation of workers from which one has been called to this seat, or 0.
  std::atomic<int> called_in_ = 0;
  Share share_ = {};
  std::exception_ptr error_;
};

constinit std::mutex spare_seats_mutex;
const HeldAcrossFork<spare_seats_mutex> spare_seats_are_fork_safe;
constinit Seat* spare_seats = nullptr;

/// Each of the user's threads has its own seats, so that none waits for another's work. A worker may still be
/// at one when that thread ends, so seats are passed on to later threads and never freed.
class ThreadSeats {
 public:
  std::span<Seat* const> first(size_t count) {
    while (seats_.size() < count) {
      const std::lock_guard lock(spare_seats_mutex);
      seats_.push_back(spare_seats ? std::exchange(spare_seats, spare_seats->next_spare) : new Seat);
    }
    return {seats_.data(), count};
  }
  ~ThreadSeats() {
    const std::lock_guard lock(spare_seats_mutex);
    for (Seat* seat : seats_) seat->next_spare = std::exchange(spare_seats, seat);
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

}  // namespace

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
