#include "workers.hpp"

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <thread>
#include <utility>

#include <xtape/check.hpp>
#include <xtape/detail/platform.hpp>
#include <xtape/runtime.hpp>

namespace xtape {
namespace {

constinit std::atomic<int> chosen_threads = 0;

int default_threads() { return default_thread_count(found_once<allowed_cores>(), container_limits()); }

struct Workers {
  std::condition_variable errand_sent;
  Errand *first_waiting = nullptr, *last_waiting = nullptr;
};

constinit std::mutex workers_mutex;
const HeldAcrossFork<workers_mutex> workers_are_fork_safe;
constinit Workers* workers = nullptr;  // never deleted: they wait on it to the very end
constinit std::atomic<int> worker_count = 0, generation = 1;

[[maybe_unused]] const int child_starts_afresh = pthread_atfork(nullptr, nullptr, [] {
  if (workers) new (workers) Workers;  // its destructor would wait for the threads that are gone
  worker_count = 0;
  ++generation;
});

Errand& next_errand() {
  std::unique_lock lock(workers_mutex);
  workers->errand_sent.wait(lock, [] { return workers->first_waiting != nullptr; });
  return *std::exchange(workers->first_waiting, workers->first_waiting->next_waiting);
}

/// Threads started in this scope leave signals to the host's threads, but for the faults that they cause.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF})
      sigdelset(&blocked, signal);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

void set_num_threads(int count) {
  require(count >= 0 && count <= 4096, "set_num_threads", "expected 1 to 4096, or 0 for the default, got {}",
          count);
  chosen_threads = count;
}

int num_threads() {
  const int chosen = chosen_threads;
  return chosen > 0 ? chosen : found_once<default_threads>();
}

void start_workers(int threads) {
  const int wanted = std::min(threads, found_once<allowed_cores>()) - 1;
  if (worker_count >= wanted) return;
  try {
    const SignalsBlocked blocked;
    const std::lock_guard lock(workers_mutex);
    if (!workers) workers = new Workers;
    for (; worker_count < wanted; ++worker_count) {
      std::thread([] {
        while (true) next_errand().run();
      }).detach();
    }
  } catch (const std::exception& error) {
    fail(ErrorCode::constraint, "threads",
         "could not start thread {} of {} ({}); raise the limit on memory or processes, or ask for fewer "
         "threads",
         worker_count + 2, threads, error.what());
  }
}

void send_worker(Errand& errand) {
  if (worker_count == 0) return;
  {
    const std::lock_guard lock(workers_mutex);
    errand.next_waiting = nullptr;
    (workers->first_waiting ? workers->last_waiting->next_waiting : workers->first_waiting) = &errand;
    workers->last_waiting = &errand;
  }
  workers->errand_sent.notify_one();
}

int generation_of_workers() { return generation; }

}  // namespace xtape
