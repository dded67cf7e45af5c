#include "attention.hpp"

#include <cmath>
#include <limits>

#include <xtape/arrays.hpp>

// Attention's checks, and its definition in primitives.
namespace xtape {
namespace {

/// On [B, heads, T, D]. It makes no infinities, which check_finite would report.
Tensor attention_definition(const Attention& call, const AttentionInputs& in) {
  const DType dtype = in.q.dtype();
  // Far below any real score, with room to add one and to go lower still.
  const double lowest =
      with_float(dtype, []<class T>(T) -> double { return std::numeric_limits<T>::lowest() / 4; });
  const auto for_each_head = [&](const Tensor& x) {
    return call.group() > 1 ? repeat_interleave(x, call.group(), 1) : x;
  };
  Tensor scores = product(Attention::name, in.q, false, for_each_head(in.k), true) / std::sqrt(call.width);
  Tensor visible = ones({}, dtype);
  if (in.mask.defined()) {
    const Shape shape = four_axes(in.mask.shape());
    scores = scores + reshape(maximum(in.mask, lowest), shape);
    visible = reshape(greater(in.mask, -HUGE_VAL), shape);
  }
  const Tensor key = arange(call.keys, DType::int64);
  if (call.causal) {
    const Tensor query = reshape(arange(call.queries, DType::int64), {call.queries, 1}) + call.first_query;
    visible = visible * less(key, query + 1).to(dtype);
  }
  if (in.lengths.defined())
    visible = visible * less(key, reshape(in.lengths, {call.batch, 1, 1, 1})).to(dtype);
  Tensor weights = softmax(where(visible, scores, 2 * lowest)) * visible;
  if (call.dropout.threshold > 0) {
    // The draws are laid out as the kernel takes them, so that both drop the same weights.
    const Shape blocks{call.batch, call.heads, call.padded_queries() / kernels::query_block, call.keys,
                       kernels::query_block};
    const Tensor draws = apply_mask(ones(blocks, dtype), call.dropout);
    weights = weights * slice(flatten(transpose(draws), 2, 3), 2, 0, call.queries);
  }
  return product(Attention::name, weights, false, for_each_head(in.v), false);
}

/// Whether a mask holds 0s and 1s and nothing else, as a comparison's result does.
bool looks_like_comparison(const Tensor& mask) {
  if (mask.dtype() == DType::int64) return true;
  if (trace::follows(mask)) return false;
  if (mask.requires_grad() || recording(mask)) return false;  // a learned bias may start anywhere
  return with_float(mask.dtype(), [&]<class T>(T) {
    const std::span<const T> all(raw<T>(mask), mask.size());
    return std::ranges::all_of(all, [](T x) { return x == 0 || x == 1; }) &&
           std::ranges::adjacent_find(all, std::not_equal_to()) != all.end();
  });
}

/// What to add to the scores: the options' `mask`, with -inf where they are not `visible`.
Tensor checked_mask(const Attention& call, const Tensor& q, const AttentionOptions& options) {
  const Shape shared{call.queries, call.keys}, per_sequence{call.batch, call.queries, call.keys};
  const Shape per_head{call.batch, call.heads, call.queries, call.keys};
  for (const Tensor* each : {&options.mask, &options.visible}) {
    if (!each->defined()) continue;
    const Shape& shape = each->shape();
    const bool fits_heads = shape.size() == 4 && shape.back() == call.keys && broadcasts_to(shape, per_head);
    require(shape == shared || shape == per_sequence || fits_heads, Attention::name,
            "the mask must be {} or {} or, with 1 for any of its first three axes, {}; got {}", shared,
            per_sequence, per_head, shape);
  }
  if (options.mask.defined()) {
    require(
        !looks_like_comparison(options.mask), Attention::name,
        "the .mask is added to the scores, where -inf hides a key, but this one holds {}; to see only the "
        "keys where it is not 0, pass it as .visible",
        options.mask.dtype() == DType::int64 ? "int64" : "only 0 and 1");
    require_same_dtype(Attention::name, q, options.mask);
  }
  if (!options.visible.defined()) return options.mask;
  const Tensor added = options.mask.defined() ? options.mask : zeros({}, q.dtype());
  // check_finite would report these infinities, so it is paused unless the mask needs its gradient.
  std::optional<NoGrad> paused;
  if (!recording(added)) paused.emplace();
  const auto aligned = [](const Tensor& x) { return x.rank() == 0 ? x : reshape(x, four_axes(x.shape())); };
  return where(aligned(options.visible), aligned(added), -HUGE_VAL);
}

int64_t checked_first_query(const Attention& call, const AttentionOptions& options) {
  if (!options.first_query) {
    require(!options.causal || call.keys <= call.queries || call.queries == 0, Attention::name,
            "with {} queries and {} keys, .causal needs .first_query: {} if the queries are the newest "
            "positions, as with a cache, or 0 if they are the first, as with PyTorch's is_causal",
            call.queries, call.keys, call.keys - call.queries);
    return 0;
  }
  require(options.causal, Attention::name, ".first_query means nothing without .causal");
  require(*options.first_query >= 0 && *options.first_query <= call.keys, Attention::name,
          ".first_query must be from 0 to the {} keys, got {}", call.keys, *options.first_query);
  return *options.first_query;
}

/// Checks the options against the sizes in `call`, fills in the rest of it, and runs it.
Tensor attend(Attention call, const Tensor& q, const Tensor& k, const Tensor& v,
              const AttentionOptions& options) {
  require_float(Attention::name, q);
  require(call.width > 0, Attention::name, "a head must be at least 1 wide; the input is {}", q.shape());
  const Tensor mask = checked_mask(call, q, options), &lengths = options.lengths;
  if (lengths.defined()) {
    require(lengths.shape() == Shape{call.batch}, Attention::name,
            "expected a length for each of {} sequences, got {}", call.batch, lengths.shape());
    require_indices(Attention::name, lengths, call.keys + 1, "length");
  }
  call.causal = options.causal;
  call.first_query = checked_first_query(call, options);
  call.dropout = draw_mask(Attention::name, options.dropout);

  // The kernel gives no gradient for the mask.
  if (!prefer_definition() && !recording(mask)) return fused_attention(call, {q, k, v, mask, lengths});
  if (!call.packed) return attention_definition(call, {q, k, v, mask, lengths});
  const std::vector<Tensor> unpacked =
      chunk(transpose(reshape(q, {call.batch, call.queries, 3 * call.heads, call.width}), 1, 2), 3, 1);
  const Tensor heads = attention_definition(call, {unpacked[0], unpacked[1], unpacked[2], mask, lengths});
  return flatten(transpose(heads, 1, 2), 2);
}

}  // namespace

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  require(q.rank() == 4 && k.rank() == 4 && v.rank() == 4 &&
              k.shape() == q.shape().with(1, k.shape()[1]).with(2, k.shape()[2]) &&
              v.shape() == k.shape().with(3, v.shape()[3]),
          Attention::name,
          "expected q [B, heads, T, D], k [B, heads, S, D] and v [B, heads, S, E], got {}, {} and {}",
          q.shape(), k.shape(), v.shape());
  const int64_t heads = q.shape()[1], key_heads = k.shape()[1], room = k.shape()[2];
  require(heads == key_heads || (key_heads > 0 && heads > 0 && heads % key_heads == 0), Attention::name,
          "the {} heads of k {} do not divide the {} of q {}", key_heads, k.shape(), heads, q.shape());
  const int64_t keys = options.key_count.value_or(room);
  require(keys >= 0 && keys <= room, Attention::name,
          ".key_count must be from 0 to the {} positions of k, got {}", room, keys);
  require_same_dtype(Attention::name, q, k);
  require_same_dtype(Attention::name, q, v);
  const Attention call{.batch = q.shape()[0],
                       .heads = heads,
                       .key_heads = key_heads,
                       .queries = q.shape()[2],
                       .keys = keys,
                       .width = q.shape()[3],
                       .value_width = v.shape()[3],
                       .packed = false};
  // Only the kernel's forward pass can leave the spare room alone.
  if (keys < room && (Tape::current() || tracing()))
    return attend(call, q, slice(k, 2, 0, keys), slice(v, 2, 0, keys), options);
  return attend(call, q, k, v, options);
}

Tensor self_attention(const Tensor& qkv, int64_t heads, const AttentionOptions& options) {
  const Shape& shape = qkv.shape();
  require(qkv.rank() == 3 && shape[2] % 3 == 0, Attention::name, "expected [B, T, 3 * width], got {}", shape);
  require(heads > 0 && shape[2] / 3 % heads == 0, Attention::name, "{} heads do not divide the width {}",
          heads, shape[2] / 3);
  require(!options.key_count, Attention::name,
          "in self_attention every position is a key; hide some with .lengths");
  const int64_t width = shape[2] / 3 / heads;
  const Attention call{.batch = shape[0],
                       .heads = heads,
                       .key_heads = heads,
                       .queries = shape[1],
                       .keys = shape[1],
                       .width = width,
                       .value_width = width,
                       .packed = true};
  return attend(call, qkv, qkv, qkv, options);
}

}  // namespace xtape
