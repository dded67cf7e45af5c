#include <bit>
#include <cfloat>
#include <cmath>

#include "loops/dispatch.hpp"
#include "loops/fold.hpp"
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

  /// One head's rows of q, k or v (`third` 0, 1 or 2), of the result, or of a gradient of one of those.
  template <class T>
  kernels::Matrix<T> rows(const Tensor& x, int64_t head, int third = 0) const {
    const Shape& shape = x.shape();
    if (!packed) return {raw<T>(x) + head * shape[2] * shape[3], shape[3]};
    return {raw<T>(x) + head / heads * shape[1] * shape[2] + (third * heads + head % heads) * width,
            shape[2]};
  }

  /// Into how many parts each head's queries are cut, so that a few long sequences still occupy the threads.
  /// Each part costs a sum of gradients, which takes enough queries to pay off.
  int64_t parts() const {
    const int64_t tasks = queries >= 2048 ? 16 : 4,
                  wanted = divide_up(tasks, std::max<int64_t>(batch * heads, 1));
    return std::bit_floor<uint64_t>(std::clamp<int64_t>(queries / 128, 1, wanted));
  }

  /// Calls `run(position, head, scratch)` for each part of each head of each sequence.
  template <class T, class Run>
  void each_head(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask, const Tensor& lengths,
                 const Tensor& kept, Run run) const {
    const double nanoseconds =
        batch * heads * (300 + product_nanoseconds<T>(1.0 * queries * keys * (width + value_width + 32)));
    parallel_for(batch * heads * parts(), nanoseconds, [&, parts = parts()](int64_t begin, int64_t end) {
      const Tensor scratch = empty(
          {kernels::attention_scratch_rows(keys, std::max(width, value_width)), query_block}, q.dtype());
      for (int64_t task = begin; task < end; ++task) {
        const int64_t i = task / parts, sequence = i / heads;
        const T* const added =
            mask.defined() ? raw<T>(mask) + (mask.rank() == 3 ? sequence * queries * keys : 0) : nullptr;
        const kernels::Head<T> head{
            .queries = queries,
            .keys = keys,
            .visible_keys = lengths.defined() ? raw<int64_t>(lengths)[sequence] : keys,
            .width = width,
            .value_width = value_width,
            .q = rows<T>(q, i, 0),
            .k = rows<T>(k, i, 1),
            .v = rows<T>(v, i, 2),
            .mask = {added, keys},
            .causal = causal,
            .dropout = dropout,
            .first_draw = i * padded_queries() * keys,
            .part = task % parts,
            .parts = parts,
            .kept = row_at<T>(kept, i)};
        run(i, head, raw<T>(scratch));
      }
    });
  }

  /// Adds the terms [parts - 1, B, heads, keys, D] to a gradient of k or v (`third` 1 or 2).
  void add_parts(const Tensor& terms, const Tensor& gradient, int third) const {
    if (!terms.defined()) return;
    const Tensor rest = fold(kernels::Fold::sum, terms, 1);
    with_float(rest.dtype(), [&]<class T>(T) {
      parallel_each(batch * heads, 0.2 * rest.size(), [&](int64_t i) {
        const kernels::Matrix<T> total = rows<T>(gradient, i, third);
        const kernels::Matrix<const T> both[] = {total, {row_at<T>(rest, i * keys), rest.shape().back()}};
        loops<T>().zip(kernels::Zip::add, keys, rest.shape().back(), total, both);
      });
    });
  }

  void backward(const Tensor& g, Gradients& gradients, const Tensor& q, const Tensor& k, const Tensor& v,
                const Tensor& mask, const Tensor& lengths, const Tensor& kept) const {
    Tensor dq = empty(q.shape(), q.dtype());
    Tensor dk = packed ? dq : empty(k.shape(), q.dtype()), dv = packed ? dq : empty(v.shape(), q.dtype());
    const auto terms = [&](int64_t depth) {
      return parts() > 1 && keys * depth > 0 ? empty({parts() - 1, batch, heads, keys, depth}, q.dtype())
                                             : Tensor();
    };
    const Tensor dk_terms = terms(width), dv_terms = terms(value_width);
    with_float(q.dtype(), [&]<class T>(T) {
      each_head<T>(q, k, v, mask, lengths, kept, [&](int64_t i, const kernels::Head<T>& head, T* scratch) {
        const auto own = [&](const Tensor& gradient, int third, const Tensor& later) -> kernels::Matrix<T> {
          if (head.part == 0 || !later.defined()) return rows<T>(gradient, i, third);
          return {row_at<T>(later, ((head.part - 1) * batch * heads + i) * keys), later.shape().back()};
        };
        float_loops<T>().attention_backward(head, rows<T>(g, i), rows<T>(dq, i, 0), own(dk, 1, dk_terms),
                                            own(dv, 2, dv_terms), scratch,
                                            static_cast<T*>(product_scratch()));
      });
    });
    add_parts(dk_terms, dk, 1);
    add_parts(dv_terms, dv, 2);
    gradients.give(0, std::move(dq));
    if (packed) return;
    gradients.give(1, std::move(dk));
    gradients.give(2, std::move(dv));
  }

  Tensor fused(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) const {
    Tensor out = empty(q.shape().with(-1, packed ? heads * width : value_width), q.dtype());
    // Weights that would take more room than q, k, v and the result together are computed twice instead.
    const int64_t room = padded_queries() * kernels::kept_per_query(keys, dropout);
    const bool keep = recording(q, k, v) && room <= 4 * queries * width;
    const Tensor kept = keep ? empty({batch * heads, room}, q.dtype()) : Tensor();
    with_float(q.dtype(), [&]<class T>(T) {
      each_head<T>(q, k, v, options.mask, options.lengths, kept,
                   [&](int64_t i, const kernels::Head<T>& head, T* scratch) {
                     float_loops<T>().attention(head, rows<T>(out, i), scratch,
                                                static_cast<T*>(product_scratch()));
                   });
    });
    record_jointly(attention_name, out, saved(q, k, v, options.mask, options.lengths, kept), inputs(q, k, v),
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
