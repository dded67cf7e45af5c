// What a call to a module carries beside its input.
#pragma once

#include <deque>
#include <string_view>

#include <xtape/tensor.hpp>

namespace xtape {

/// Lets a causal model take a sequence a piece at a time: each call passes only the new positions, and
/// layers keep here what they need of the earlier ones. A failed call leaves it as it was.
class Cache {
 public:
  /// How many positions the earlier calls passed.
  int64_t position() const { return position_; }

 private:
  friend class Module;
  friend Tensor* cache_slot(std::string_view operation, bool causal);

  std::deque<Tensor> kept_, staged_;  // in the order of the requests, so a layer may run twice in a call
  int64_t position_ = 0;
};

struct Context {
  Tensor mask = {};     // added to attention scores: [T, T] or [B, T, T]
  Tensor lengths = {};  // int64 [B]: positions from lengths[b] on are padding
  Cache* cache = nullptr;
  Tensor visible = {};  // shaped as the mask: attention sees the keys where it is not 0
};

/// The context of the module call that is running on this thread.
const Context& call_context();

/// The call's lengths, checked against a padded batch x [B, T, ...]. Undefined if it has none, or if x has
/// fewer than three axes, as it does after pooling.
Tensor lengths_for(const Tensor& x);

/// x with zeros at its padding, whatever was there.
Tensor zero_padding(const Tensor& x);

/// For a layer that mixes positions: what it left in the cache at the previous call, undefined at the first,
/// to be read and then assigned to. Null if the call has no cache; E_STATE if it has and `causal` is false.
Tensor* cache_slot(std::string_view operation, bool causal);

}  // namespace xtape
