// Attention as layers, on [B, T, D]. Self-attention honours the call's masks, lengths and cache.
#pragma once

#include <xtape/basic_layers.hpp>

namespace xtape {

/// Which keys the queries see, as in `AttentionOptions`.
struct KeyMasks {
  Tensor mask = {};
  Tensor lengths = {};
  Tensor visible = {};
};

struct MultiheadAttentionOptions {
  double dropout = 0.0;  // on the attention weights
  bool causal = false;
  bool bias = true;
  std::optional<int64_t> kdim = {}, vdim = {};  // the widths of the inputs for keys and values, if others
};

/// PyTorch's nn.MultiheadAttention. With one input it is self-attention.
class MultiheadAttention : public Module {
 public:
  MultiheadAttention(int64_t width, int64_t heads, const MultiheadAttentionOptions& options = {});
  static MultiheadAttention from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;

  using Module::operator();
  /// Queries from [B, T, width], and keys and values from [B, S, kdim] and [B, S, vdim].
  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                    const KeyMasks& masks = {}) const;
  /// Keys and values from one `memory`. It is a template so that braces in its place are always a Context.
  Tensor operator()(const Tensor& query, const std::same_as<Tensor> auto& memory,
                    const KeyMasks& masks = {}) const {
    return (*this)(query, memory, memory, masks);
  }

  Tensor in_proj_weight;                               // [3 · width, width]: queries, keys, values
  Tensor q_proj_weight, k_proj_weight, v_proj_weight;  // in its place, if kdim or vdim is not the width
  Tensor in_proj_bias;
  Linear out_proj;
  Dropout dropout;

 private:
  enum Section { queries, keys, values };
  Tensor project(const Tensor& x, Section section) const;
  std::pair<Tensor, Tensor> project_memory(const Tensor& key, const Tensor& value) const;

  int64_t heads_;
  bool causal_;
};

struct GroupedAttentionOptions {
  std::optional<int64_t> kv_heads = {};    // for keys and values: a divisor of the heads, by default all
  std::optional<int64_t> head_width = {};  // by default width / heads
  std::optional<RotaryOptions> rotary = {};
  double dropout = 0.0;
  bool causal = false;
  bool bias = false;
};

/// Self-attention as in Llama and its kin, under Hugging Face's names: a projection each for queries, keys
/// and values, fewer heads for the last two, and rotary positions.
class GroupedAttention : public Module {
 public:
  GroupedAttention(int64_t width, int64_t heads, const GroupedAttentionOptions& options = {});
  static GroupedAttention from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;

 private:
  GroupedAttentionOptions options_;  // with none left out, and first, since the projections' sizes follow

 public:
  Linear q_proj, k_proj, v_proj, o_proj;
  Dropout dropout;
};

/// [B, T, heads · D] to [B, heads, T, D], and back.
Tensor split_heads(const Tensor& x, int64_t heads);
Tensor join_heads(const Tensor& x);

/// `attention` for a self-attention layer of your own. Masks and lengths that the options leave out are the
/// running call's. With a cache, k and v are added to the earlier ones, and rotary positions go on from
/// there.
Tensor attention_in_context(const Tensor& q, const Tensor& k, const Tensor& v, AttentionOptions options = {},
                            const std::optional<RotaryOptions>& rotary_positions = {});

namespace detail {
/// From a call's `kv_heads` and `rotary_base`, either of which may be None.
GroupedAttentionOptions grouping_of(const LayerCall& call);
}  // namespace detail

}  // namespace xtape
