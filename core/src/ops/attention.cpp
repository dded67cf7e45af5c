#include <cfloat>
#include <cmath>

#include "loops/dispatch.hpp"
#include "loops/parallel.hpp"
#include "loops/product.hpp"
#include "primitives.hpp"

namespace xtape {
namespace {

constexpr const char* attention_name = "attention";
using kernels::query_block;

/// The sizes and settings of one call. q, k and v are either [B, heads, T, D] each, or `packed` side by side
/// in the rows of one [B, T, 3 · heads · D], and then the result is [B, T, heads · D].
struct Attention {
  int64_t batch, heads, queries, keys, width, value_width;
  bool packed, causal;
  kernels::DropoutMask dropout = {};

  int64_t padded_queries() const { return divide_up(queries, query_block) * query_block; }

  /// One head's rows of q, k or v (`part` 0, 1 or 2), of the result, or of a gradient of one of those.
  template <class T>
  kernels::Matrix<T> rows(const Tensor& x, int64_t head, int part = 0) const {
    const Shape& shape = x.shape();
    if (!packed) return {raw<T>(x) + head * shape[2] * shape[3], shape[3]};
    return {raw<T>(x) + head / heads * shape[1] * shape[2] + (part * heads + head % heads) * width, shape[2]};
  }

  /// Calls `run(position, head, scratch)` for each head of each sequence.
  template <class T, class Run>
  void each_head(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask, const Tensor& lengths,
                 Run run) const {
    const double nanoseconds =
        batch * heads * (300 + product_nanoseconds<T>(1.0 * queries * keys * (width + value_width + 32)));
    parallel_for(batch * heads, nanoseconds, [&](int64_t begin, int64_t end) {
      const Tensor scratch = empty(
          {kernels::attention_scratch_rows(keys, std::max(width, value_width)), query_block}, q.dtype());
      for (int64_t i = begin; i < end; ++i) {
        const int64_t sequence = i / heads,
                      visible = lengths.defined() ? raw<int64_t>(lengths)[sequence] : keys;
        const T* const added =
            mask.defined() ? raw<T>(mask) + (mask.rank() == 3 ? sequence * queries * keys : 0) : nullptr;
        run(i,
            kernels::Head<T>{queries,
                             keys,
                             visible,
                             width,
                             value_width,
                             rows<T>(q, i, 0),
                             rows<T>(k, i, 1),
                             rows<T>(v, i, 2),
                             {added, keys},
                             causal,
                             dropout,
                             i * padded_queries() * keys},
            raw<T>(scratch));
      }
    });
  }

  void backward(const Tensor& g, Gradients& gradients, const Tensor& q, const Tensor& k, const Tensor& v,
                const Tensor& mask, const Tensor& lengths) const {
    Tensor dq = empty(q.shape(), q.dtype());
    Tensor dk = packed ? dq : empty(k.shape(), q.dtype()), dv = packed ? dq : empty(v.shape(), q.dtype());
    with_float(q.dtype(), [&]<class T>(T) {
      each_head<T>(q, k, v, mask, lengths, [&](int64_t i, const kernels::Head<T>& head, T* scratch) {
        float_loops<T>().attention_backward(head, rows<T>(g, i), rows<T>(dq, i, 0), rows<T>(dk, i, 1),
                                            rows<T>(dv, i, 2), scratch, static_cast<T*>(product_scratch()));
      });
    });
    gradients.give(0, std::move(dq));
    if (packed) return;
    gradients.give(1, std::move(dk));
    gradients.give(2, std::move(dv));
  }

  Tensor fused(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) const {
    Tensor out = empty(q.shape().with(-1, packed ? heads * width : value_width), q.dtype());
    with_float(q.dtype(), [&]<class T>(T) {
      each_head<T>(
          q, k, v, options.mask, options.lengths, [&](int64_t i, const kernels::Head<T>& head, T* scratch) {
            float_loops<T>().attention(head, rows<T>(out, i), scratch, static_cast<T*>(product_scratch()));
          });
    });
    record_jointly(attention_name, out, saved(q, k, v, options.mask, options.lengths), inputs(q, k, v),
                   [call = *this](auto&... arguments) { call.backward(arguments...); });
    return out;
  }

  /// The same in primitives, on [B, heads, T, D]. It makes no infinities, which check_finite would report.
  Tensor definition(const Tensor& q, const Tensor& k, const Tensor& v,
                    const AttentionOptions& options) const {
    const DType dtype = q.dtype();
    const double lowest = (dtype == DType::float32 ? -FLT_MAX : -DBL_MAX) / 4;
    Tensor scores = product(attention_name, q, false, k, true) / std::sqrt(width), visible = ones({}, dtype);
    if (options.mask.defined()) {
      const Shape shape{options.mask.rank() == 3 ? batch : 1, 1, queries, keys};
      scores = scores + reshape(maximum(options.mask, lowest), shape);
      visible = reshape(greater(options.mask, -HUGE_VAL), shape);
    }
    const Tensor key = arange(keys, DType::int64),
                 query = reshape(arange(queries, DType::int64), {queries, 1});
    if (causal) visible = visible * less(key, query + 1).to(dtype);
    if (options.lengths.defined())
      visible = visible * less(key, reshape(options.lengths, {batch, 1, 1, 1})).to(dtype);
    Tensor weights = softmax(where(visible, scores, 2 * lowest)) * visible;
    if (dropout.threshold > 0) {
      const Tensor draws =
          apply_mask(ones({batch, heads, padded_queries() / query_block, keys, query_block}, dtype), dropout);
      weights = weights * slice(flatten(transpose(draws), 2, 3), 2, 0, queries);
    }
    return product(attention_name, weights, false, v, false);
  }

  /// Checks the options and draws the dropout key. Returns whether the definition must be used.
  bool prepare(const Tensor& q, const AttentionOptions& options) {
    require_float(attention_name, q);
    require(width > 0, attention_name, "a head must be at least 1 wide; the input is {}", q.shape());
    if (const Tensor& mask = options.mask; mask.defined()) {
      require_same_dtype(attention_name, q, mask);
      require(mask.shape() == Shape{queries, keys} || mask.shape() == Shape{batch, queries, keys},
              attention_name, "the mask must be {} or {}, got {}", Shape{queries, keys},
              Shape{batch, queries, keys}, mask.shape());
    }
    if (const Tensor& lengths = options.lengths; lengths.defined()) {
      require(lengths.shape() == Shape{batch}, attention_name,
              "expected a length for each of {} sequences, got {}", batch, lengths.shape());
      require_indices(attention_name, lengths, keys + 1, "length");
    }
    dropout = draw_mask(attention_name, options.dropout);
    return prefer_definition() || recording(options.mask);
  }
};

}  // namespace

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  require(q.rank() == 4 && k.rank() == 4 && v.rank() == 4 && k.shape() == q.shape().with(2, k.shape()[2]) &&
              v.shape() == k.shape().with(3, v.shape()[3]),
          attention_name,
          "expected q [B, heads, T, D], k [B, heads, S, D] and v [B, heads, S, E], got {}, {} and {}",
          q.shape(), k.shape(), v.shape());
  require_same_dtype(attention_name, q, k);
  require_same_dtype(attention_name, q, v);
  const Shape& shape = q.shape();
  Attention call{shape[0], shape[1], shape[2], k.shape()[2], shape[3], v.shape()[3], false, options.causal};
  return call.prepare(q, options) ? call.definition(q, k, v, options) : call.fused(q, k, v, options);
}

Tensor self_attention(const Tensor& qkv, int64_t heads, const AttentionOptions& options) {
  const Shape& shape = qkv.shape();
  require(qkv.rank() == 3 && shape[2] % 3 == 0, attention_name, "expected [B, T, 3 * width], got {}", shape);
  require(heads > 0 && shape[2] / 3 % heads == 0, attention_name, "{} heads do not divide the width {}",
          heads, shape[2] / 3);
  const int64_t width = shape[2] / 3 / heads;
  Attention call{shape[0], heads, shape[1], shape[1], width, width, true, options.causal};
  if (!call.prepare(qkv, options)) return call.fused(qkv, qkv, qkv, options);
  const std::vector<Tensor> parts =
      chunk(transpose(reshape(qkv, {shape[0], shape[1], 3 * heads, width}), 1, 2), 3, 1);
  return flatten(transpose(call.definition(parts[0], parts[1], parts[2], options), 1, 2), 2);
}

}  // namespace xtape
