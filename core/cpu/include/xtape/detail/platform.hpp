// What xtape asks of the operating system.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cmath>
#include <filesystem>
#include <mutex>
#include <new>
#include <utility>

#include <xtape/check.hpp>

namespace xtape {

struct ContainerLimits {
  double cores = HUGE_VAL;
  double bytes = HUGE_VAL;
};

/// The tightest limits of this process's control groups, version 1 or 2, under a file system's root.
ContainerLimits container_limits(const std::filesystem::path& root = "/");

/// How many cores the process's affinity allows.
int allowed_cores();
/// Those, or fewer under a quota.
int default_thread_count(int allowed_cores, const ContainerLimits& limits);

// State that stays usable wherever a host may call from: static and thread_local destructors, and the child
// of a fork.

/// What `find()` gave at the first call, which must not be 0. A local static would take a lock, and a child
/// forked while another thread held it would wait for ever.
template <auto find>
auto found_once() {
  static constinit std::atomic<decltype(find())> found{};
  if (!found) found = find();
  return found.load();
}

/// This thread's own T. A thread_local could be destroyed before a host's destructor uses it. This one ends
/// after all of those, and the main thread's never does.
template <class T>
class OfThisThread {
 public:
  static T& get() { return object_ ? *object_ : make(); }

 private:
  static T& make() {
    object_ = new (std::nothrow) T;
    require(object_ != nullptr, "memory", "could not get {} bytes for a thread", sizeof(T));
    pthread_setspecific(found_once<key_plus_one>() - 1, object_);
    return *object_;
  }
  static pthread_key_t key_plus_one() {
    pthread_key_t key{};
    const int error = pthread_key_create(&key, [](void*) { delete std::exchange(object_, nullptr); });
    require(error == 0, "threads", "the process has used up its thread-specific keys");
    return key + 1;
  }

  static inline constinit thread_local T* object_ = nullptr;
};

/// Makes `fork` wait for the mutex, so that a child never finds it held by a thread that it does not have.
template <std::mutex& mutex>
struct HeldAcrossFork {
  HeldAcrossFork() {
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  }
};

}  // namespace xtape
