#include "key_store.hpp"

#include <cstring>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>
#include <xtape/tape.hpp>

namespace xtape::detail {
namespace {

/// Copies the first `count` positions of `from` to those of `to` from `first` on.
/// Both are [..., positions, D].
void copy_positions(const Tensor& from, int64_t count, const Tensor& to, int64_t first) {
  if (count == 0 || to.size() == 0) return;
  const int64_t bytes = to.shape().back() * size_of(to.dtype());
  const int64_t from_room = from.shape()[-2], to_room = to.shape()[-2];
  const std::byte* const source = from.bytes().data();
  const std::span<std::byte> target = to.mutable_bytes();
  for (int64_t head = 0; head * to_room * bytes < std::ssize(target); ++head)
    std::memcpy(&target[(head * to_room + first) * bytes], source + head * from_room * bytes, count * bytes);
}

/// A store with no room to spare, so that it is never written to and a tape may keep its tensors.
template <class MakePart>
std::shared_ptr<KeyStore> full_store(MakePart make_part) {
  auto store = std::make_shared<KeyStore>();
  for (size_t part = 0; part < store->parts.size(); ++part) store->parts[part] = make_part(part);
  store->filled = store->room();
  return store;
}

Tensor own_positions(const CacheSlot& slot, size_t part) {
  return slice(slot.keys->parts[part], 2, 0, slot.key_count);
}

/// Reserves the positions up to `total` for this slot, unless they are missing or another cache has them.
bool claim_room(const CacheSlot& slot, int64_t total) {
  int64_t expected = slot.key_count;
  return slot.keys && total <= slot.keys->room() &&
         slot.keys->filled.compare_exchange_strong(expected, total);
}

/// Moves the slot's positions to a new store, with room for tensors like `added`.
void move_out(CacheSlot& slot, const std::array<Tensor, 3>& added, int64_t total) {
  // With room that doubles, a position is moved about once on average. Unused room is never touched.
  constexpr int64_t least_room = 32;
  auto store = std::make_shared<KeyStore>();
  for (size_t part = 0; part < added.size(); ++part) {
    store->parts[part] =
        empty(added[part].shape().with(2, std::max(2 * total, least_room)), added[part].dtype());
    if (slot.keys) copy_positions(slot.keys->parts[part], slot.key_count, store->parts[part], 0);
  }
  store->filled = total;
  slot.keys = std::move(store);
}

/// Beams mostly share their past, so only the positions since two rows parted are copied.
void reorder_in_place(const CacheSlot& slot, std::span<const int64_t> rows) {
  struct Move {
    Tensor row, positions;
    int64_t first;
  };
  std::vector<Move> moves;  // all are read before any is written
  const KeyStore& store = *slot.keys;
  const int64_t* const origins = store.parts[KeyStore::origins].data<int64_t>();
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    const int64_t *own = origins + row * store.room(), *wanted = origins + rows[row] * store.room();
    int64_t first = slot.key_count;
    while (first > 0 && own[first - 1] != wanted[first - 1]) --first;
    if (first == slot.key_count) continue;
    for (const Tensor& part : store.parts)
      moves.push_back({part[row], slice(part[rows[row]], 1, first, slot.key_count), first});
  }
  for (const Move& move : moves)
    copy_positions(move.positions, slot.key_count - move.first, move.row, move.first);
}

}  // namespace

void append_keys(CacheSlot& slot, const Tensor& k, const Tensor& v) {
  const int64_t batch = k.shape()[0], count = k.shape()[2], total = slot.key_count + count;
  const Tensor rows = reshape(arange(batch, DType::int64), {batch, 1, 1, 1});
  const std::array<Tensor, 3> added{k, v, broadcast_to(rows, {batch, 1, count, 1})};
  for (size_t part = 0; slot.keys && part < added.size(); ++part) {
    const Tensor &kept = slot.keys->parts[part], &next = added[part];
    require(next.dtype() == kept.dtype() && next.shape() == kept.shape().with(2, count), "cache",
            "it holds {} {} as [B, heads, positions, D], which {} {} does not continue; reorder() changes "
            "the batch",
            kept.dtype(), kept.shape().with(2, slot.key_count), next.dtype(), next.shape());
  }
  if (Tape::current()) {  // gradients must reach the earlier calls, and nothing written in place is recorded
    slot.keys = full_store([&](size_t part) {
      return slot.keys ? concat({own_positions(slot, part), added[part]}, 2) : added[part];
    });
  } else {
    if (!claim_room(slot, total)) move_out(slot, added, total);
    for (size_t part = 0; part < added.size(); ++part)
      copy_positions(added[part], count, slot.keys->parts[part], slot.key_count);
  }
  slot.key_count = total;
}

void reorder_keys(CacheSlot& slot, const Tensor& rows) {
  const bool is_writable =
      !Tape::current() && slot.keys.use_count() == 1 && slot.key_count < slot.keys->room();
  if (is_writable && rows.size() == slot.keys->parts[KeyStore::keys].shape()[0]) {
    return reorder_in_place(slot, {rows.data<int64_t>(), static_cast<size_t>(rows.size())});
  }
  slot.keys = full_store([&](size_t part) { return index_select(own_positions(slot, part), 0, rows); });
}

}  // namespace xtape::detail
