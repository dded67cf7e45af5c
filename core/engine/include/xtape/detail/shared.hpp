#pragma once

#include <atomic>
#include <utility>

#include <xtape/pool.hpp>

// What a tensor's handle is made of. std::shared_ptr's virtual calls and second count would be a fifth of
// the cost of an operation on small tensors.
namespace xtape::detail {

struct Counted : pool::Object {
  std::atomic<int> owners = 1;
  /// Returns whether that was the last owner. A sole owner races with nobody, and so needs no locked write.
  bool lose_owner() { return owners.load(std::memory_order_acquire) == 1 || --owners == 0; }
};

/// Shares a T that derives from Counted, and gives it up with `T::drop`.
template <class T>
class Shared {
 public:
  Shared() = default;
  explicit Shared(T* made_by_new) : object_(made_by_new) {}
  Shared(const Shared& other) : object_(other.object_) {
    if (object_) object_->owners.fetch_add(1, std::memory_order_relaxed);
  }
  Shared(Shared&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Shared& operator=(Shared other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Shared() {
    if (object_) T::drop(object_);
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  bool unique() const { return object_->owners.load(std::memory_order_acquire) == 1; }

 private:
  T* object_ = nullptr;
};

}  // namespace xtape::detail
