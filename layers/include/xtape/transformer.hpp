// The layers of transformers, on [B, T, D]. All honour the call's masks, lengths and cache.
#pragma once

#include <xtape/attention.hpp>
#include <xtape/feed_forward.hpp>

namespace xtape {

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

using DecoderLayerOptions = EncoderLayerOptions;

/// An encoder layer with a third part in the middle, which attends to the call's `memory`.
class DecoderLayer : public Module {
 public:
  DecoderLayer(int64_t width, int64_t heads, int64_t hidden, const DecoderLayerOptions& options = {});
  static DecoderLayer from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;

  using Module::operator();
  /// Sets the context's `memory`.
  Tensor operator()(const Tensor& x, const Tensor& memory, Context context = call_context()) const;

  MultiheadAttention self_attn, multihead_attn;
  FeedForward feed_forward;
  LayerNorm norm1, norm2, norm3;
  Dropout dropout1, dropout2, dropout3;

 private:
  bool norm_first_;
};

struct LlamaLayerOptions {
  std::optional<int64_t> kv_heads = {};
  std::optional<int64_t> head_width = {};
  std::optional<RotaryOptions> rotary = RotaryOptions();
  double eps = 1e-6;  // of the norms
};

/// Causal grouped attention and then SwiGLU, each after an RMS norm and with a residual connection. Its
/// parameters are named as those of Hugging Face's LlamaDecoderLayer.
class LlamaLayer : public Module {
 public:
  LlamaLayer(int64_t width, int64_t heads, int64_t hidden, const LlamaLayerOptions& options = {});
  static LlamaLayer from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;

  GroupedAttention self_attn;
  SwiGlu mlp;
  RmsNorm input_layernorm, post_attention_layernorm;
};

}  // namespace xtape
