#include <xtape/cache.hpp>

#include <xtape/check.hpp>
#include <xtape/context.hpp>
#include <xtape/detail/trace.hpp>
#include <xtape/ops.hpp>

#include "key_store.hpp"

namespace xtape {

void Cache::reorder(const Tensor& rows) {
  if (!model_ || call_context().cache == this)
    fail(ErrorCode::state, "reorder", "a cache is reordered between the calls that take it, after the first");
  require(rows.dtype() == DType::int64 && rows.rank() == 1, "reorder", "expected int64 rows [B], got {} {}",
          rows.dtype(), rows.shape());
  for (const int64_t row : std::span(rows.data<int64_t>(), rows.size()))
    require(row >= 0 && row < batch_, "reorder", "row {} is outside the cache's batch of {}", row, batch_);

  const auto has_rows = [](const Tensor& kept) { return kept.defined() && kept.rank() > 0; };
  for (const detail::CacheSlot& slot : kept_) {
    const Tensor& kept = slot.keys ? slot.keys->parts[detail::KeyStore::keys] : slot.state;
    if (!has_rows(kept) || kept.shape()[0] == batch_) continue;
    fail(ErrorCode::state, "reorder", "a layer left {} in the cache, whose first axis is not the batch of {}",
         kept.shape(), batch_);
  }
  staged_.clear();  // a failed call's, which would count as another owner of the keys
  for (detail::CacheSlot& slot : kept_) {
    if (has_rows(slot.state)) slot.state = index_select(slot.state, 0, rows);
    if (slot.keys) detail::reorder_keys(slot, rows);
  }
  batch_ = rows.size();
}

detail::CacheSlot* detail::next_cache_slot(std::string_view operation, bool causal) {
  Cache* cache = call_context().cache;
  if (!cache) return nullptr;
  if (!causal) {
    fail(ErrorCode::state, operation, "it needs the whole sequence at once; call the model without a cache");
  }
  const size_t slot = cache->staged_.size();
  CacheSlot& next =
      cache->staged_.emplace_back(slot < cache->kept_.size() ? cache->kept_[slot] : CacheSlot());
  if (tracing()) trace::carry(next.state);
  return &next;
}

Tensor* cache_slot(std::string_view operation, bool causal) {
  detail::CacheSlot* slot = detail::next_cache_slot(operation, causal);
  return slot ? &slot->state : nullptr;
}

}  // namespace xtape
