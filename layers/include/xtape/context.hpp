// What a call to a module carries beside its input.
#pragma once

#include <xtape/cache.hpp>

namespace xtape {

struct Context {
  Tensor mask = {};     // added to attention scores: [T, T], [B, T, T] or [B, heads, T, T]
  Tensor lengths = {};  // int64 [B]: positions from lengths[b] on are padding
  Cache* cache = nullptr;
  Tensor visible = {};  // shaped as the mask: attention sees the keys where it is not 0

  // The second input, to which decoder layers attend, and what the fields above would say of it.
  Tensor memory = {};  // [B, S, D]
  Tensor memory_mask = {};
  Tensor memory_lengths = {};
  Tensor memory_visible = {};
};

/// The context of the module call that is running on this thread.
const Context& call_context();

/// The call's lengths, checked against a padded batch x [B, T, ...]. Undefined if it has none, or if x has
/// fewer than three axes, as it does after pooling.
Tensor lengths_for(const Tensor& x);

/// x with zeros at its padding, whatever was there.
Tensor zero_padding(const Tensor& x);

}  // namespace xtape
