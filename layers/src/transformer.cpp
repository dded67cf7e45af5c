#include <xtape/transformer.hpp>

#include <cmath>

#include <xtape/check.hpp>
#include <xtape/registry.hpp>

namespace xtape {
namespace {

/// Returns the width.
int64_t checked_heads(int64_t width, int64_t heads) {
  checked_size("attention", "width", width);
  checked_size("attention", "heads", heads);
  require(width % heads == 0, "attention", "{} heads do not divide the width {}", heads, width);
  return width;
}

/// Causal attention of new positions to the earlier ones and themselves. The keys and values, each
/// [B, heads, positions, D], grow in the cache.
Tensor attend_to_past(const Tensor& qkv, int64_t heads, double dropout, Tensor& keys, Tensor& values) {
  const int64_t batch = qkv.shape()[0], count = qkv.shape()[1], depth = qkv.shape()[2] / (3 * heads);
  const auto parts = chunk(transpose(reshape(qkv, {batch, count, 3 * heads, depth}), 1, 2), 3, 1);
  keys = keys.defined() ? concat({keys, parts[1]}, 2) : parts[1];
  values = values.defined() ? concat({values, parts[2]}, 2) : parts[2];
  const AttentionOptions options{.dropout = dropout, .causal = true, .first_query = keys.shape()[2] - count};
  return flatten(transpose(attention(parts[0], keys, values, options), 1, 2), 2);
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t width, int64_t heads, const MultiheadAttentionOptions& options)
    : out_proj(checked_heads(width, heads), width),
      dropout(options.dropout),
      heads_(heads),
      causal_(options.causal) {
  in_proj_weight = uniform_parameter({3 * width, width}, std::sqrt(6.0 / (4 * width)));  // Xavier's bound
  in_proj_bias = full_parameter({3 * width}, 0);
  out_proj.bias = full_parameter({width}, 0);
}

MultiheadAttention MultiheadAttention::from_call(LayerCall& call) {
  require_sequence("attention", call.input);
  MultiheadAttention layer(call.width(), call.integer("heads"),
                           {.dropout = call.number("dropout"), .causal = call.flag("causal")});
  call.streams = call.flag("causal");
  call.scratch = 8 * call.width();
  return layer;
}

Tensor MultiheadAttention::forward(const Tensor& x) const {
  require_sequence("attention", x.shape());
  const Tensor qkv = linear(x, in_proj_weight, in_proj_bias);
  if (Tensor* keys = cache_slot("attention", causal_)) {
    return out_proj(attend_to_past(qkv, heads_, dropout.rate(), *keys, *cache_slot("attention", causal_)));
  }
  const AttentionOptions options{.mask = call_context().mask,
                                 .lengths = lengths_for(x),
                                 .dropout = dropout.rate(),
                                 .causal = causal_,
                                 .visible = call_context().visible};
  return out_proj(self_attention(qkv, heads_, options));
}

void MultiheadAttention::members(Members& m) {
  m("in_proj_weight", in_proj_weight);
  m("in_proj_bias", in_proj_bias);
  m.replaceable("out_proj", out_proj);
  m("dropout", dropout);
}

EncoderLayer::EncoderLayer(int64_t width, int64_t heads, int64_t hidden, const EncoderLayerOptions& options)
    : self_attn(width, heads, {.dropout = options.dropout, .causal = options.causal}),
      feed_forward(width, hidden, {.activation = options.activation, .dropout = options.dropout}),
      norm1(width),
      norm2(width),
      dropout1(options.dropout),
      dropout2(options.dropout),
      norm_first_(options.norm_first) {}

EncoderLayer EncoderLayer::from_call(LayerCall& call) {
  require_sequence("encoder_layer", call.input);
  EncoderLayer layer(call.width(), call.integer("heads"), call.integer("hidden"),
                     {.activation = parse_activation(call.text("activation")),
                      .dropout = call.number("dropout"),
                      .norm_first = call.flag("norm_first"),
                      .causal = call.flag("causal")});
  call.streams = call.flag("causal");
  call.scratch = 12 * call.width() + 2 * call.integer("hidden");
  return layer;
}

Tensor EncoderLayer::forward(const Tensor& x) const {
  const auto half = [&](const Tensor& h, const Module& branch, const Module& drop, const Module& norm) {
    return norm_first_ ? h + drop(branch(norm(h))) : norm(h + drop(branch(h)));
  };
  return half(half(x, self_attn, dropout1, norm1), feed_forward, dropout2, norm2);
}

void EncoderLayer::members(Members& m) {
  m.replaceable("self_attn", self_attn);
  m.replaceable("feed_forward", feed_forward);
  m.replaceable("norm1", norm1);
  m.replaceable("norm2", norm2);
  m.replaceable("dropout1", dropout1);
  m.replaceable("dropout2", dropout2);
}

}  // namespace xtape
