// The keys and values of self-attention's earlier positions, kept so that a new one does not move them.
#pragma once

#include <array>
#include <atomic>

#include <xtape/cache.hpp>

namespace xtape::detail {

/// Copies of a cache share one store, and each knows how many positions are its own. Those never change, so
/// the first to add more may use the room behind them, and the others move to new stores.
struct KeyStore {
  /// Each is [B, heads, room, D].
  enum Part { keys, values, origins };
  /// A position's origin is the row in which it was added. Rows that agree in one agree in all before it.
  std::array<Tensor, 3> parts;
  std::atomic<int64_t> filled = 0;

  int64_t room() const { return parts[keys].shape()[2]; }
};

/// Adds the positions of k and v, each [B, heads, T, D], to the slot's.
void append_keys(CacheSlot& slot, const Tensor& k, const Tensor& v);
/// The rows must be valid.
void reorder_keys(CacheSlot& slot, const Tensor& rows);

}  // namespace xtape::detail
