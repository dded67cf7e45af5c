// What a causal model keeps between the pieces of a sequence.
#pragma once

#include <deque>
#include <memory>
#include <string_view>

#include <xtape/pool.hpp>
#include <xtape/tensor.hpp>

namespace xtape {

class Module;

namespace detail {

struct KeyStore;

/// What one run of one layer keeps.
struct CacheSlot {
  Tensor state;                    // behind `cache_slot`
  std::shared_ptr<KeyStore> keys;  // of self-attention, whose first `key_count` positions are this cache's
  int64_t key_count = 0;
  pool::Vector<Tensor> memo;  // some inputs and what was computed from them, which no reordering makes untrue
};

/// The whole of the slot that `cache_slot` gives a part of.
CacheSlot* next_cache_slot(std::string_view operation, bool causal);

}  // namespace detail

/// Lets a causal model take a sequence a piece at a time: each call passes only the new positions, and
/// layers keep here what they need of the earlier ones. A failed call leaves it as it was. A copy is cheap,
/// and goes on independently.
class Cache {
 public:
  /// How many positions the earlier calls passed.
  int64_t position() const { return position_; }
  /// Makes row i of the batch go on from what was row `rows[i]`, as beam search needs. The int64 rows may
  /// repeat, and there may be more or fewer of them than before.
  void reorder(const Tensor& rows);

 private:
  friend class Module;
  friend detail::CacheSlot* detail::next_cache_slot(std::string_view operation, bool causal);

  // In the order of the requests, so a layer may run twice in a call.
  std::deque<detail::CacheSlot, pool::Allocator<detail::CacheSlot>> kept_, staged_;
  const Module* model_ = nullptr;
  int64_t position_ = 0, batch_ = 0;
};

/// For a layer that mixes positions: what it left in the cache at the previous call, undefined at the first,
/// to be read and then assigned a new tensor, whose first axis is the batch. Null if the call has no cache;
/// E_STATE if it has and `causal` is false.
Tensor* cache_slot(std::string_view operation, bool causal);

}  // namespace xtape
