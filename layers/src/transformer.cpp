#include <xtape/transformer.hpp>

#include <xtape/check.hpp>
#include <xtape/registry.hpp>

namespace xtape {
namespace {

/// x plus a branch, with the norm before the branch or after the sum.
template <class Branch>
Tensor sublayer(const Tensor& x, const Branch& branch, const Module& drop, const Module& norm,
                bool norm_first) {
  return norm_first ? x + drop(branch(norm(x))) : norm(x + drop(branch(x)));
}

/// `values_per_width` estimates what its attention and its norms keep for the backward pass.
template <class Layer>
Layer from_layer_call(LayerCall& call, int64_t values_per_width) {
  require_sequence(call.operation, call.input);
  Layer layer(call.width(), call.integer("heads"), call.integer("hidden"),
              {.activation = parse_activation(call.text("activation")),
               .dropout = call.number("dropout"),
               .norm_first = call.flag("norm_first"),
               .causal = call.flag("causal")});
  call.streams = call.flag("causal");
  call.scratch = values_per_width * call.width() + 2 * call.integer("hidden");
  return layer;
}

}  // namespace

EncoderLayer::EncoderLayer(int64_t width, int64_t heads, int64_t hidden, const EncoderLayerOptions& options)
    : self_attn(width, heads, {.dropout = options.dropout, .causal = options.causal}),
      feed_forward(width, hidden, {.activation = options.activation, .dropout = options.dropout}),
      norm1(width),
      norm2(width),
      dropout1(options.dropout),
      dropout2(options.dropout),
      norm_first_(options.norm_first) {}

EncoderLayer EncoderLayer::from_call(LayerCall& call) { return from_layer_call<EncoderLayer>(call, 12); }

Tensor EncoderLayer::forward(const Tensor& x) const {
  const Tensor h = sublayer(x, self_attn, dropout1, norm1, norm_first_);
  return sublayer(h, feed_forward, dropout2, norm2, norm_first_);
}

void EncoderLayer::members(Members& m) {
  m.replaceable("self_attn", self_attn);
  m.replaceable("feed_forward", feed_forward);
  m.replaceable("norm1", norm1);
  m.replaceable("norm2", norm2);
  m.replaceable("dropout1", dropout1);
  m.replaceable("dropout2", dropout2);
}

DecoderLayer::DecoderLayer(int64_t width, int64_t heads, int64_t hidden, const DecoderLayerOptions& options)
    : self_attn(width, heads, {.dropout = options.dropout, .causal = options.causal}),
      multihead_attn(width, heads, {.dropout = options.dropout}),
      feed_forward(width, hidden, {.activation = options.activation, .dropout = options.dropout}),
      norm1(width),
      norm2(width),
      norm3(width),
      dropout1(options.dropout),
      dropout2(options.dropout),
      dropout3(options.dropout),
      norm_first_(options.norm_first) {}

DecoderLayer DecoderLayer::from_call(LayerCall& call) { return from_layer_call<DecoderLayer>(call, 24); }

Tensor DecoderLayer::operator()(const Tensor& x, const Tensor& memory, Context context) const {
  context.memory = memory;
  return (*this)(x, context);
}

Tensor DecoderLayer::forward(const Tensor& x) const {
  const Context& context = call_context();
  require(
      context.memory.defined(), "decoder_layer",
      "it attends to a second input; call it with (x, memory), or its model with (x, {{.memory = memory}})");
  const auto attend_to_memory = [&](const Tensor& h) {
    return multihead_attn(
        h, context.memory,
        {.mask = context.memory_mask, .lengths = context.memory_lengths, .visible = context.memory_visible});
  };
  Tensor h = sublayer(x, self_attn, dropout1, norm1, norm_first_);
  h = sublayer(h, attend_to_memory, dropout2, norm2, norm_first_);
  return sublayer(h, feed_forward, dropout3, norm3, norm_first_);
}

void DecoderLayer::members(Members& m) {
  m.replaceable("self_attn", self_attn);
  m("multihead_attn", multihead_attn);
  m.replaceable("feed_forward", feed_forward);
  m.replaceable("norm1", norm1);
  m.replaceable("norm2", norm2);
  m.replaceable("norm3", norm3);
  m.replaceable("dropout1", dropout1);
  m.replaceable("dropout2", dropout2);
  m.replaceable("dropout3", dropout3);
}

LlamaLayer::LlamaLayer(int64_t width, int64_t heads, int64_t hidden, const LlamaLayerOptions& options)
    : self_attn(width, heads,
                {.kv_heads = options.kv_heads,
                 .head_width = options.head_width,
                 .rotary = options.rotary,
                 .causal = true}),
      mlp(width, hidden),
      input_layernorm(width, options.eps),
      post_attention_layernorm(width, options.eps) {}

LlamaLayer LlamaLayer::from_call(LayerCall& call) {
  require_sequence("llama_layer", call.input);
  const GroupedAttentionOptions grouping = detail::grouping_of(call);
  LlamaLayer layer(call.width(), call.integer("heads"), call.integer("hidden"),
                   {.kv_heads = grouping.kv_heads, .rotary = grouping.rotary, .eps = call.number("eps")});
  call.streams = true;
  call.scratch = 16 * call.width() + 4 * call.integer("hidden");
  return layer;
}

Tensor LlamaLayer::forward(const Tensor& x) const {
  const Tensor h = x + self_attn(input_layernorm(x));
  return h + mlp.forward(post_attention_layernorm(h));
}

void LlamaLayer::members(Members& m) {
  m.replaceable("self_attn", self_attn);
  // SwiGlu's children, under Hugging Face's names for them.
  m.replaceable("mlp.gate_proj", mlp.gate);
  m.replaceable("mlp.up_proj", mlp.up);
  m.replaceable("mlp.down_proj", mlp.down);
  m.replaceable("input_layernorm", input_layernorm);
  m.replaceable("post_attention_layernorm", post_attention_layernorm);
}

}  // namespace xtape
