// What a call to a module carries beside its input.
#pragma once

#include <deque>

#include <xtape/tensor.hpp>

namespace xtape {

/// Lets a causal model take a sequence a piece at a time: each call passes only the new positions, and
/// layers keep here what they need of the earlier ones. A failed call leaves it as it was.
class Cache {
 public:
  /// How many positions the earlier calls passed.
  int64_t position() const { return position_; }

  /// For layers: what this step of the previous call left, or an undefined tensor. Assign to it.
  Tensor& next_slot();

 private:
  friend class Module;

  std::deque<Tensor> kept_, staged_;
  int64_t position_ = 0;
};

struct Context {
  Tensor mask = {};     // added to attention scores: [T, T] or [B, T, T]
  Tensor lengths = {};  // int64 [B]: positions from lengths[b] on are padding
  Cache* cache = nullptr;
};

/// The context of the module call that is running on this thread.
const Context& call_context();

/// For a padded batch x [B, T, ...]: [B, T, 1] in x's dtype, 1 at real positions and 0 at padding.
/// Undefined if the call has no lengths, or x has no time axis.
Tensor real_positions(const Tensor& x);

/// x with zeros at its padding, whatever was there.
Tensor zero_padding(const Tensor& x);

}  // namespace xtape
