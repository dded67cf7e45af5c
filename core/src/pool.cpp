#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>

#include <xtape/check.hpp>
#include <xtape/pool.hpp>
#include <xtape/runtime.hpp>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace xtape::pool {
namespace {

constexpr size_t alignment = 64, page = 4096, huge_page = 2 << 20, mebibyte = 1 << 20;
// A thread keeps small blocks to itself, where they need no lock and are warm in its cache.
constexpr size_t largest_local_block = 256 << 10, local_cap = 4 * mebibyte;
// Large blocks start at different places in a page, or a loop over several would use the same few cache sets.
constexpr size_t least_staggered_block = 64 << 10, stagger = 21 * alignment;
constexpr size_t shared_cap = 1024 * mebibyte;

/// Sizes are rounded up to multiples of 64 bytes, and then to four steps for each doubling.
struct SizeClass {
  explicit SizeClass(size_t wanted) {
    const size_t last_unit = (std::max<size_t>(wanted, 1) - 1) / alignment;
    index = last_unit;
    bytes = (last_unit + 1) * alignment;
    if (last_unit < 8) return;
    const int shift = static_cast<int>(std::bit_width(last_unit)) - 3;
    index = 4 * shift + (last_unit >> shift);
    bytes = (((last_unit >> shift) + 1) << shift) * alignment;
  }
  size_t index, bytes;
};

/// Free blocks, linked through their own first bytes.
struct FreeLists {
  struct Link {
    Link* next;
    size_t bytes;
  };
  Link* heads[256] = {};
  size_t bytes = 0;

  void push(void* block, SizeClass size) {
    ASAN_POISON_MEMORY_REGION(block, size.bytes);
    ASAN_UNPOISON_MEMORY_REGION(block, sizeof(Link));
    heads[size.index] = new (block) Link{heads[size.index], size.bytes};
    bytes += size.bytes;
  }
  Link* pop(size_t index) {
    Link* block = heads[index];
    if (block) heads[index] = block->next, bytes -= block->bytes;
    return block;
  }
};

// All of these outlive every tensor, static ones included, since none has a destructor to run.
constinit std::atomic<int64_t> miss_count = 0;
constinit std::atomic<size_t> held = 0;
constinit std::mutex shared_mutex;
constinit FreeLists shared;
constinit size_t peak_in_use = 0;
constinit thread_local FreeLists local;
constinit thread_local size_t local_room = 0;  // 0 until the thread first allocates, and once it has ended

void give_to_system(void* block, size_t bytes) {
  held -= bytes;
  const size_t offset = bytes >= least_staggered_block ? reinterpret_cast<uintptr_t>(block) % page : 0;
  std::free(static_cast<std::byte*>(block) - offset);
}

void empty_out(FreeLists& lists) {
  for (size_t index = 0; index < std::size(lists.heads); ++index) {
    while (FreeLists::Link* block = lists.pop(index)) give_to_system(block, block->bytes);
  }
}

struct LocalOwner {
  LocalOwner() { local_room = local_cap; }
  ~LocalOwner() {
    local_room = 0;
    empty_out(local);
  }
};

void* take_from_system(size_t bytes) {
  const bool staggered = bytes >= least_staggered_block;
  const size_t offset = staggered ? miss_count * stagger % page : 0,
               least_boundary = staggered ? page : alignment;
  void* block = nullptr;
  if (posix_memalign(&block, bytes >= huge_page ? huge_page : least_boundary, offset + bytes) != 0) {
    fail(ErrorCode::constraint, "memory", "could not get {} more bytes, with {} held; the limit is {}", bytes,
         held.load(), memory_limit());
  }
  // Huge pages spare the large products most of their TLB misses.
  if (bytes >= huge_page) madvise(block, bytes, MADV_HUGEPAGE);
  ++miss_count;
  held += bytes;
  return static_cast<std::byte*>(block) + offset;
}

[[gnu::noinline]] void* take_shared(SizeClass size) {
  static thread_local const LocalOwner owner;
  const std::lock_guard lock(shared_mutex);
  if (void* block = shared.pop(size.index)) return block;
  // Free blocks of sizes that are no longer asked for must not pile up when shapes keep changing.
  peak_in_use = std::max(peak_in_use, held - shared.bytes + size.bytes);
  if (held + size.bytes > 2 * peak_in_use + 16 * mebibyte) empty_out(shared);
  return take_from_system(size.bytes);
}

[[gnu::noinline]] void give_shared(void* block, SizeClass size) {
  const std::lock_guard lock(shared_mutex);
  if (shared.bytes + size.bytes > shared_cap) return give_to_system(block, size.bytes);
  shared.push(block, size);
}

}  // namespace

void* allocate(size_t bytes) {
  const SizeClass size(bytes);
  void* block = local.pop(size.index);
  if (!block) block = take_shared(size);
  ASAN_POISON_MEMORY_REGION(block, size.bytes);
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void release(void* block, size_t bytes) noexcept {
  const SizeClass size(bytes);
  if (size.bytes <= largest_local_block && local.bytes + size.bytes <= local_room)
    return local.push(block, size);
  give_shared(block, size);
}

int64_t misses() { return miss_count; }
int64_t held_bytes() { return static_cast<int64_t>(held); }

}  // namespace xtape::pool
