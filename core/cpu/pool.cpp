#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>

#include <xtape/check.hpp>
#include <xtape/detail/platform.hpp>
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
// Less free memory than this is not worth giving back.
constexpr size_t always_kept = 16 * mebibyte;
constexpr size_t class_count = 256;

// The pool's clock counts allocations, so that a pause costs a training loop none of its blocks. It ticks
// about once in a transformer's step.
constexpr int allocations_per_tick = 2048;
// In ticks: a free block is kept for the first at least, and the second is a few seconds' work.
constexpr int64_t least_patience = 2, most_patience = 8192;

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

/// Free blocks, linked through their own first bytes, the latest first.
struct FreeLists {
  struct Link {
    Link* next;
    size_t bytes;
    int64_t freed_at;
  };
  Link* heads[class_count] = {};
  size_t bytes = 0;

  void push(void* block, SizeClass size, int64_t now = 0) {
    ASAN_POISON_MEMORY_REGION(block, size.bytes);
    ASAN_UNPOISON_MEMORY_REGION(block, sizeof(Link));
    heads[size.index] = new (block) Link{heads[size.index], size.bytes, now};
    bytes += size.bytes;
  }
  /// Unlinks the block that `place`, a head or a link's `next`, points to.
  Link* pop(Link*& place) {
    Link* block = place;
    if (block) place = block->next, bytes -= block->bytes;
    return block;
  }
};

/// How long to keep the free blocks of one size: twice the longest that one has waited to be used again, so
/// that a loop of any length keeps its blocks from its second round on.
struct Patience {
  int64_t ticks = least_patience, next_sweep = 0;
  /// How many were given back and have not been missed since, and when the oldest of those was freed.
  int64_t given_back = 0, freed_at = 0;

  void learn(int64_t waited) { ticks = std::clamp(2 * waited + 2, ticks, most_patience); }
};

// All of these outlive every tensor, static ones included, since none has a destructor to run.
constinit std::atomic<int64_t> miss_count = 0;
constinit std::atomic<size_t> held = 0;
constinit std::mutex shared_mutex;  // for the next four
constinit FreeLists shared;
constinit Patience patience_of[class_count];
constinit int64_t now = 0;
constinit size_t peak_in_use = 0;
constinit thread_local FreeLists local;
constinit thread_local size_t local_room = 0;  // 0 until the thread first allocates, and once it has ended
constinit thread_local int allocations_until_tick = allocations_per_tick;

const HeldAcrossFork<shared_mutex> pool_is_fork_safe;

void give_to_system(void* block, size_t bytes) {
  held -= bytes;
  const size_t offset = bytes >= least_staggered_block ? reinterpret_cast<uintptr_t>(block) % page : 0;
  std::free(static_cast<std::byte*>(block) - offset);
}

void empty_out(FreeLists& lists) {
  for (FreeLists::Link*& head : lists.heads) {
    while (FreeLists::Link* block = lists.pop(head)) give_to_system(block, block->bytes);
  }
}

/// glibc keeps what is freed in the middle of its heap until it is asked.
void shrink_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

/// Gives back the shared blocks of one size that have waited too long.
void sweep(FreeLists::Link*& head, Patience& patience) {
  patience.next_sweep = now + patience.ticks / 2;
  FreeLists::Link** old = &head;
  while (*old && now - (*old)->freed_at <= patience.ticks) old = &(*old)->next;
  while (FreeLists::Link* block = shared.pop(*old)) {
    patience.freed_at =
        patience.given_back++ ? std::min(patience.freed_at, block->freed_at) : block->freed_at;
    give_to_system(block, block->bytes);
  }
}

[[gnu::noinline]] void tick() {
  allocations_until_tick = allocations_per_tick;
  const std::lock_guard lock(shared_mutex);
  ++now;
  const size_t before = shared.bytes;
  if (before <= always_kept) return;
  for (size_t index = 0; index < class_count; ++index) {
    if (now >= patience_of[index].next_sweep) sweep(shared.heads[index], patience_of[index]);
  }
  if (shared.bytes + mebibyte < before) shrink_heap();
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
  const auto ask = [&] {
    return posix_memalign(&block, bytes >= huge_page ? huge_page : least_boundary, offset + bytes) == 0;
  };
  if (!ask()) {
    trim();
    const bool got = ask();
    require(got, "memory", "could not get {} more bytes, with {} held; the limit is {}", bytes, held.load(),
            memory_limit());
  }
  // Huge pages spare the large products most of their TLB misses.
  if (bytes >= huge_page) madvise(block, bytes, MADV_HUGEPAGE);
  ++miss_count;
  held += bytes;
  return static_cast<std::byte*>(block) + offset;
}

[[gnu::noinline]] void* take_shared(SizeClass size) {
  OfThisThread<LocalOwner>::get();
  std::unique_lock lock(shared_mutex);
  Patience& patience = patience_of[size.index];
  if (FreeLists::Link* block = shared.pop(shared.heads[size.index])) {
    patience.learn(now - block->freed_at);
    return block;
  }
  if (patience.given_back > 0) --patience.given_back, patience.learn(now - patience.freed_at);
  // Free blocks of sizes that are no longer asked for must not pile up when shapes keep changing.
  peak_in_use = std::max(peak_in_use, held - shared.bytes + size.bytes);
  if (held + size.bytes > 2 * peak_in_use + always_kept) empty_out(shared);
  lock.unlock();
  return take_from_system(size.bytes);
}

[[gnu::noinline]] void give_shared(void* block, SizeClass size) {
  const std::lock_guard lock(shared_mutex);
  if (shared.bytes + size.bytes > shared_cap) return give_to_system(block, size.bytes);
  shared.push(block, size, now);
}

}  // namespace

void* allocate(size_t bytes) {
  const SizeClass size(bytes);
  void* block = local.pop(local.heads[size.index]);
  if (!block) block = take_shared(size);
  if (--allocations_until_tick == 0) tick();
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

void trim() {
  empty_out(local);
  const std::lock_guard lock(shared_mutex);
  empty_out(shared);
  shrink_heap();
}

int64_t misses() { return miss_count; }
int64_t held_bytes() { return static_cast<int64_t>(held); }

}  // namespace xtape::pool
