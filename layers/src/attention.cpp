#include <xtape/attention.hpp>

#include <cmath>

#include <xtape/check.hpp>
#include <xtape/detail/trace.hpp>
#include <xtape/registry.hpp>
#include <xtape/tape.hpp>

#include "key_store.hpp"

namespace xtape {
namespace {

/// Returns the width.
int64_t checked_heads(int64_t width, int64_t heads) {
  checked_size("attention", "width", width);
  checked_size("attention", "heads", heads);
  require(width % heads == 0, "attention", "{} heads do not divide the width {}", heads, width);
  return width;
}

Tensor xavier_parameter(int64_t out, int64_t in) {
  return uniform_parameter({out, in}, std::sqrt(6.0 / (out + in)));
}

GroupedAttentionOptions completed(GroupedAttentionOptions options, int64_t width, int64_t heads) {
  checked_size("attention", "heads", heads);
  const int64_t kv_heads = checked_size("attention", "kv_heads", options.kv_heads.value_or(heads));
  require(heads % kv_heads == 0, "attention", "{} kv_heads do not divide the {} heads", kv_heads, heads);
  const int64_t head_width = options.head_width ? *options.head_width : checked_heads(width, heads) / heads;
  checked_size("attention", "head_width", head_width);
  require(!options.rotary || head_width % 2 == 0, "attention",
          "rotary positions need heads of an even width, got {}", head_width);
  require(!options.rotary || options.rotary->base > 0, "attention", "the rotary base must be above 0");
  options.kv_heads = kv_heads;
  options.head_width = head_width;
  return options;
}

/// For a trace, whose state cannot grow: one new position sees itself and the last few before it.
Tensor attention_in_window(detail::CacheSlot& past, const Tensor& q, const Tensor& k, const Tensor& v,
                           const AttentionOptions& options) {
  if (q.shape()[2] != 1 || options.mask.defined() || options.visible.defined())
    trace::refuse("attention", "a step takes one position and no mask");
  const int64_t window = trace::options().kept_positions;
  const auto shifted_in = [&](Tensor& kept, const Tensor& newest) {
    if (!kept.defined()) kept = zeros(newest.shape().with(2, window), newest.dtype());
    return kept = concat({slice(kept, 2, 1, window), newest}, 2);
  };
  const Tensor filled = arange(window, DType::int64) + ++past.key_count >= window;
  const Tensor keys = shifted_in(past.state, k), values = shifted_in(*cache_slot("attention", true), v);
  return attention(q, keys, values, {.visible = unsqueeze(filled, 0)});
}

}  // namespace

Tensor split_heads(const Tensor& x, int64_t heads) {
  require_sequence("attention", x.shape());
  const Shape& shape = x.shape();
  return transpose(reshape(x, {shape[0], shape[1], heads, checked_heads(shape[2], heads) / heads}), 1, 2);
}

Tensor join_heads(const Tensor& x) {
  require(x.rank() == 4, "attention", "expected heads [B, heads, T, D], got {}", x.shape());
  return flatten(transpose(x, 1, 2), 2);
}

Tensor attention_in_context(const Tensor& q, const Tensor& k, const Tensor& v, AttentionOptions options,
                            const std::optional<RotaryOptions>& rotary_positions) {
  const Context& context = call_context();
  if (!options.mask.defined()) options.mask = context.mask;
  if (!options.visible.defined()) options.visible = context.visible;
  if (!options.lengths.defined()) options.lengths = context.lengths;
  detail::CacheSlot* const past = detail::next_cache_slot("attention", options.causal);
  const int64_t first = past ? past->key_count : 0;
  const auto placed = [&](const Tensor& x) {
    return rotary_positions ? rotary(x, first, *rotary_positions) : x;
  };
  if (!past) return attention(placed(q), placed(k), v, options);

  require(q.rank() == 4 && k.rank() == 4 && v.rank() == 4 && k.shape()[2] == q.shape()[2] &&
              v.shape()[2] == q.shape()[2],
          "attention",
          "with a cache, q, k and v are [B, heads, T, D] for the same new positions; got {}, {} and {}",
          q.shape(), k.shape(), v.shape());
  if (tracing()) return attention_in_window(*past, placed(q), placed(k), v, options);
  detail::append_keys(*past, placed(k), v);
  options.first_query = first;
  options.key_count = past->key_count;
  const auto& kept = past->keys->parts;
  return attention(placed(q), kept[detail::KeyStore::keys], kept[detail::KeyStore::values], options);
}

MultiheadAttention::MultiheadAttention(int64_t width, int64_t heads, const MultiheadAttentionOptions& options)
    : out_proj(checked_heads(width, heads), width, {.bias = options.bias}),
      dropout(options.dropout),
      heads_(heads),
      causal_(options.causal) {
  const int64_t kdim = checked_size("attention", "kdim", options.kdim.value_or(width));
  const int64_t vdim = checked_size("attention", "vdim", options.vdim.value_or(width));
  if (kdim == width && vdim == width) {
    in_proj_weight = xavier_parameter(3 * width, width);
  } else {
    q_proj_weight = xavier_parameter(width, width);
    k_proj_weight = xavier_parameter(width, kdim);
    v_proj_weight = xavier_parameter(width, vdim);
  }
  if (!options.bias) return;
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
  require(!q_proj_weight.defined(), "attention",
          "with another kdim or vdim, call it with (query, key, value)");
  const Tensor qkv = linear(x, in_proj_weight, in_proj_bias);
  const Context& context = call_context();
  const AttentionOptions options{.mask = context.mask,
                                 .lengths = lengths_for(x),
                                 .dropout = dropout.rate(),
                                 .causal = causal_,
                                 .visible = context.visible};
  if (!context.cache) return out_proj(self_attention(qkv, heads_, options));
  const std::vector<Tensor> parts = chunk(split_heads(qkv, 3 * heads_), 3, 1);
  return out_proj(join_heads(attention_in_context(parts[queries], parts[keys], parts[values], options)));
}

Tensor MultiheadAttention::operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const KeyMasks& masks) const {
  const Scope running = scope();
  const AttentionOptions options{.mask = masks.mask,
                                 .lengths = masks.lengths,
                                 .dropout = dropout.rate(),
                                 .causal = causal_,
                                 .visible = masks.visible};
  const Tensor q = project(query, queries);
  // Only then are the keys positions of the sequence that the call's context describes.
  if (causal_ || key.is(query))
    return out_proj(join_heads(attention_in_context(q, project(key, keys), project(value, values), options)));
  const auto [k, v] = project_memory(key, value);
  return out_proj(join_heads(attention(q, k, v, options)));
}

Tensor MultiheadAttention::project(const Tensor& x, Section section) const {
  require_sequence("attention", x.shape());
  const auto third = [&](const Tensor& packed) { return reshape(packed, {3, -1})[section]; };
  const Tensor weight = q_proj_weight.defined()
                            ? std::array{q_proj_weight, k_proj_weight, v_proj_weight}[section]
                            : reshape(third(in_proj_weight), {-1, in_proj_weight.shape()[1]});
  return split_heads(linear(x, weight, in_proj_bias.defined() ? third(in_proj_bias) : Tensor()), heads_);
}

// A cache keeps the projections for as long as the calls bring the same values, so that a token does not pay
// for them again. A tape or a trace needs them recorded, and so made anew.
std::pair<Tensor, Tensor> MultiheadAttention::project_memory(const Tensor& key, const Tensor& value) const {
  detail::CacheSlot* const slot = detail::next_cache_slot("attention", true);
  if (!slot || Tape::current() || tracing()) return {project(key, keys), project(value, values)};
  pool::Vector<Tensor>& memo = slot->memo;  // the two inputs, and their projections
  const bool is_one_input = key.is(value) && !memo.empty() && memo[0].is(memo[1]);
  if (memo.empty() || !trace::same_bits(memo[0], key) ||
      !(is_one_input || trace::same_bits(memo[1], value))) {
    const Tensor key_copy = key.clone();
    memo = {key_copy, key.is(value) ? key_copy : value.clone(), project(key, keys), project(value, values)};
  }
  return {memo[2], memo[3]};
}

void MultiheadAttention::members(Members& m) {
  m("in_proj_weight", in_proj_weight);
  m("q_proj_weight", q_proj_weight);
  m("k_proj_weight", k_proj_weight);
  m("v_proj_weight", v_proj_weight);
  m("in_proj_bias", in_proj_bias);
  m.replaceable("out_proj", out_proj);
  m("dropout", dropout);
}

GroupedAttention::GroupedAttention(int64_t width, int64_t heads, const GroupedAttentionOptions& options)
    : options_(completed(options, width, heads)),
      q_proj(width, heads * *options_.head_width, {.bias = options.bias}),
      k_proj(width, *options_.kv_heads * *options_.head_width, {.bias = options.bias}),
      v_proj(width, *options_.kv_heads * *options_.head_width, {.bias = options.bias}),
      o_proj(heads * *options_.head_width, width, {.bias = options.bias}),
      dropout(options.dropout) {}

GroupedAttentionOptions detail::grouping_of(const LayerCall& call) {
  GroupedAttentionOptions options;
  if (!call.is_none("kv_heads")) options.kv_heads = call.integer("kv_heads");
  if (!call.is_none("rotary_base")) options.rotary = {.base = call.number("rotary_base")};
  return options;
}

GroupedAttention GroupedAttention::from_call(LayerCall& call) {
  require_sequence("grouped_attention", call.input);
  GroupedAttentionOptions options = detail::grouping_of(call);
  options.dropout = call.number("dropout");
  options.causal = call.streams = call.flag("causal");
  call.scratch = 12 * call.width();
  return {call.width(), call.integer("heads"), options};
}

Tensor GroupedAttention::forward(const Tensor& x) const {
  require_sequence("attention", x.shape());
  const auto heads_of = [&](const Tensor& all) {
    return split_heads(all, all.shape().back() / *options_.head_width);
  };
  const Tensor q = heads_of(q_proj(x)), k = heads_of(k_proj(x)), v = heads_of(v_proj(x));
  const AttentionOptions options{
      .lengths = lengths_for(x), .dropout = dropout.rate(), .causal = options_.causal};
  return o_proj(join_heads(attention_in_context(q, k, v, options, options_.rotary)));
}

void GroupedAttention::members(Members& m) {
  m.replaceable("q_proj", q_proj);
  m.replaceable("k_proj", k_proj);
  m.replaceable("v_proj", v_proj);
  m.replaceable("o_proj", o_proj);
  m("dropout", dropout);
}

}  // namespace xtape
