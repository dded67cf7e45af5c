#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

/// Recycles 64-byte-aligned blocks, so that a training step takes no memory from the system.
namespace xtape::pool {

void* allocate(size_t bytes);
/// Takes back a block, from any thread. `bytes` is what it was allocated with.
void release(void* block, size_t bytes) noexcept;

/// Gives the free blocks back to the system now. That happens by itself to those that the program has stopped
/// asking for, but only as it goes on using xtape.
void trim();

/// How many blocks have come from the system so far.
int64_t misses();
/// Bytes that the pool has from the system, in use or not.
int64_t held_bytes();

/// A base for classes whose `new` takes from the pool.
struct Object {
  static void* operator new(size_t bytes) { return allocate(bytes); }  // NOLINT(misc-new-delete-overloads)
  static void operator delete(void* block, size_t bytes) { release(block, bytes); }
};

template <class T>
struct Allocator {
  using value_type = T;
  Allocator() = default;
  template <class U>
  Allocator(const Allocator<U>&) {}
  // NOLINTBEGIN(bugprone-sizeof-expression): containers also allocate arrays of pointers
  T* allocate(size_t count) { return static_cast<T*>(pool::allocate(count * sizeof(T))); }
  void deallocate(T* block, size_t count) { pool::release(block, count * sizeof(T)); }
  // NOLINTEND(bugprone-sizeof-expression)
  bool operator==(const Allocator&) const = default;
};

template <class T>
using Vector = std::vector<T, Allocator<T>>;

}  // namespace xtape::pool
