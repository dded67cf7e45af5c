// Self-attention and the encoder layer, on [B, T, D]. Both honour the call's mask, lengths and cache.
#pragma once

#include <xtape/feed_forward.hpp>

namespace xtape {

struct MultiheadAttentionOptions {
  double dropout = 0.0;  // on the attention weights
  bool causal = false;
};

class MultiheadAttention : public Module {
 public:
  MultiheadAttention(int64_t width, int64_t heads, const MultiheadAttentionOptions& options = {});
  static MultiheadAttention from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;

  Tensor in_proj_weight;  // [3 · width, width]: queries, keys, values
  Tensor in_proj_bias;
  Linear out_proj;
  Dropout dropout;

 private:
  int64_t heads_;
  bool causal_;
};

struct EncoderLayerOptions {
  Activation activation = Activation::relu;
  double dropout = 0.1;
  bool norm_first = false;
  bool causal = false;
};

/// Attention and then a feed-forward block, each with a residual connection and a layer norm.
class EncoderLayer : public Module {
 public:
  EncoderLayer(int64_t width, int64_t heads, int64_t hidden, const EncoderLayerOptions& options = {});
  static EncoderLayer from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;

  MultiheadAttention self_attn;
  FeedForward feed_forward;
  LayerNorm norm1, norm2;
  Dropout dropout1, dropout2;

 private:
  bool norm_first_;
};

}  // namespace xtape
