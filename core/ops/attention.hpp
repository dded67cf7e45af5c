#pragma once

#include "common.hpp"

// What attention's checks and definition, in attention.cpp, share with its fast path, in attention_fused.cpp.
namespace xtape {

/// One call of attention, checked.
struct Attention {
  static constexpr const char* name = "attention";

  int64_t batch, heads, key_heads, queries, keys, width, value_width;
  /// q, k and v are [B, heads, T, D] each, unless they are packed. Then they are one tensor
  /// [B, T, 3 · heads · D], with q, k and v side by side in each row, and the result is [B, T, heads · D].
  bool packed;
  bool causal = false;
  int64_t first_query = 0;
  kernels::DropoutMask dropout = {};

  /// How many heads of q share one of k and v.
  int64_t group() const { return heads == key_heads ? 1 : heads / key_heads; }
  /// The kernel takes whole blocks of queries, and its dropout draws are numbered to match.
  int64_t padded_queries() const { return divide_up(queries, kernels::query_block) * kernels::query_block; }
};

/// The tensors that a call reads. The mask, which is added to the scores, and the lengths may be undefined.
struct AttentionInputs {
  const Tensor &q, &k, &v, &mask, &lengths;
};

/// A mask's shape as [B, heads, queries, keys], with 1 on the axes along which it is shared.
inline Shape four_axes(const Shape& mask) {
  return mask.size() == 4 ? mask : Shape{mask.size() == 3 ? mask[0] : 1, 1, mask[-2], mask[-1]};
}

Tensor fused_attention(const Attention& call, const AttentionInputs& inputs);

}  // namespace xtape
