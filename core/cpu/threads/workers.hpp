#pragma once

// The process's worker threads. They sleep until they are sent on an errand.
namespace xtape {

/// Something for one worker to do. It is never destroyed, since a worker may be on it as the process ends.
class Errand {
 public:
  virtual void run() noexcept = 0;
  Errand* next_waiting = nullptr;

 protected:
  ~Errand() = default;
};

/// Starts workers until `threads` can run at once, the caller included, or as many as there are cores.
void start_workers(int threads);

/// The next free worker will run the errand, which must not be waiting already.
void send_worker(Errand& errand);

/// 1, and one more in the child of each fork, which has none of its parent's workers.
int generation_of_workers();

}  // namespace xtape
