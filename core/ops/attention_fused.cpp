#include <bit>

#include "attention.hpp"

// Attention on its kernel. Heads are numbered through the batch, from 0 to B · heads. A thread takes one head
// at a time or, where there are too few to go round, one part of a head's queries.
namespace xtape {
namespace {

/// Which of the three side by side in a packed row. A result, which has its rows to itself, is `first`.
enum class Section { first, q = first, k, v };

/// One head's rows in q, k, v or the result, or in a gradient of one of those.
template <class T>
kernels::Matrix<T> head_rows(const Attention& call, const Tensor& x, int64_t head, Section section) {
  const int64_t length = x.shape()[-2], row_width = x.shape()[-1];
  if (!call.packed) return {raw<T>(x) + head * length * row_width, row_width};
  const int64_t sequence = head / call.heads,
                place_in_row = static_cast<int>(section) * call.heads + head % call.heads;
  return {raw<T>(x) + sequence * length * row_width + place_in_row * call.width, row_width};
}

/// The part of a mask that one head adds to its scores. Its data is null if there is no mask.
template <class T>
kernels::Matrix<const T> head_mask(const Attention& call, const Tensor& mask, int64_t head) {
  if (!mask.defined()) return {};
  const Shape shape = four_axes(mask.shape());
  const int64_t sequence = shape[0] == 1 ? 0 : head / call.heads,
                place = shape[1] == 1 ? 0 : head % call.heads;
  return {raw<T>(mask) + (sequence * shape[1] + place) * shape[2] * call.keys, shape[2] == 1 ? 0 : call.keys};
}

/// Into how many parts each head's queries are cut, so that a few long sequences still occupy the threads.
/// It depends on the shapes alone, since it decides the order of a sum.
int64_t parts_per_head(const Attention& call) {
  // Each part costs a sum of gradients, which takes this many queries to pay off.
  constexpr int64_t least_queries = 128;
  // Only a very long sequence is worth cutting up for a large machine.
  constexpr int64_t very_long = 2048, many_tasks = 16, few_tasks = 4;
  const int64_t tasks = call.queries >= very_long ? many_tasks : few_tasks;
  const int64_t wanted = divide_up(tasks, std::max<int64_t>(call.batch * call.heads, 1));
  return std::bit_floor<uint64_t>(std::clamp<int64_t>(call.queries / least_queries, 1, wanted));
}

/// Calls `run(head, task, scratch)` for each part of each head. `weights` is undefined, or has a row for each
/// head in which its attention weights stay for the backward pass.
template <class T, class Run>
void each_part(const Attention& call, const AttentionInputs& in, const Tensor& weights, Run run) {
  const int64_t all_heads = call.batch * call.heads, parts = parts_per_head(call),
                scores = call.queries * call.keys;
  const double multiply_adds = 1.0 * scores * (call.width + call.value_width + cost::softmax_multiply_adds);
  const double nanoseconds = all_heads * (cost::attention_call + cost::product<T>(multiply_adds));
  const int64_t scratch_rows =
      kernels::attention_scratch_rows(call.keys, std::max(call.width, call.value_width));

  share_ranges(all_heads * parts, nanoseconds, [&](int64_t begin, int64_t end) {
    const Tensor scratch = empty({scratch_rows, kernels::query_block}, dtype_of<T>);
    for (int64_t number = begin; number < end; ++number) {
      const int64_t head = number / parts, sequence = head / call.heads;
      const kernels::Head<T> task{
          .queries = call.queries,
          .keys = call.keys,
          .visible_keys = in.lengths.defined() ? raw<int64_t>(in.lengths)[sequence] : call.keys,
          .width = call.width,
          .value_width = call.value_width,
          .q = head_rows<T>(call, in.q, head, Section::q),
          .k = head_rows<T>(call, in.k, head / call.group(), Section::k),
          .v = head_rows<T>(call, in.v, head / call.group(), Section::v),
          .mask = head_mask<T>(call, in.mask, head),
          .operands = operands_for<T>(),
          .causal = call.causal,
          .first_query = call.first_query,
          .dropout = call.dropout,
          .first_draw = head * call.padded_queries() * call.keys,
          .part = number % parts,
          .parts = parts,
          .kept = row_at<T>(weights, head)};
      run(head, task, raw<T>(scratch));
    }
  });
}

/// The gradient of k or of v, to which every part of a head contributes. The first part writes straight into
/// the total; the others each write a term of their own, and these are added afterwards in a fixed order.
template <class T>
class SumOverParts {
 public:
  SumOverParts(const Attention& call, const Tensor& total, Section section, int64_t width)
      : call_(call), total_(total), section_(section), width_(width), all_heads_(call.batch * call.heads) {
    const int64_t other_parts = parts_per_head(call) - 1;
    if (other_parts * call.keys * width > 0)
      terms_ = empty({other_parts, all_heads_, call.keys, width}, dtype_of<T>);
  }

  kernels::Matrix<T> place_for(int64_t head, int64_t part) const {
    if (part == 0 || !terms_.defined()) return head_rows<T>(call_, total_, head, section_);
    return {row_at<T>(terms_, ((part - 1) * all_heads_ + head) * call_.keys), width_};
  }

  void add_terms() const {
    if (!terms_.defined()) return;
    const Tensor others = reduce(kernels::Reduce::sum, terms_, AxisSet().set(0));
    share_each(all_heads_, cost::arithmetic.of<T>(others.size()), [&](int64_t head) {
      const kernels::Matrix<T> total = place_for(head, 0);
      zip_block<T>(kernels::Zip::add, call_.keys, width_, total, total,
                   {row_at<T>(others, head * call_.keys), width_});
    });
  }

 private:
  const Attention& call_;
  const Tensor& total_;
  Section section_;
  int64_t width_, all_heads_;
  Tensor terms_;
};

/// Attention for a head with a query or two, as in decoding. The kernel gives each query a lane of its own
/// and would leave the others idle, so here the keys go across the lanes instead.
template <class T>
void attend_query_by_query(const kernels::Head<T>& head, kernels::Matrix<T> out, T* weights) {
  const kernels::FloatLoops<T>& kernel = float_loops<T>();
  T* const scratch = static_cast<T*>(product_scratch());
  const T scale = 1 / std::sqrt(head.width), hidden = -std::numeric_limits<T>::infinity();
  for (int64_t i = 0; i < head.queries; ++i) {
    int64_t seen = head.causal ? std::min(head.visible_keys, head.first_query + i + 1) : head.visible_keys;
    kernel.product(head.operands, {1, seen, head.width, head.q.from(i), head.k.transposed(), {weights, seen}},
                   scratch);
    for (int64_t key = 0; key < seen; ++key) weights[key] *= scale;
    for (int64_t key = 0; head.mask.data && key < seen; ++key) weights[key] += *head.mask.at(i, key);
    if (std::all_of(weights, weights + seen, [&](T score) { return score == hidden; })) seen = 0;
    T* const shares = weights + seen;
    if (seen > 0) kernel.softmax(false, 1, seen, weights, 1, shares, nullptr);
    kernel.product(head.operands, {1, head.value_width, seen, {shares, seen}, head.v, out.from(i)}, scratch);
  }
}

void attention_backward(const Attention& call, const Tensor& g, Gradients& gradients,
                        const AttentionInputs& in, const Tensor& weights) {
  // Packed inputs have one gradient, packed in the same way.
  Tensor dq = empty(in.q.shape(), g.dtype());
  Tensor dk = call.packed ? dq : empty(in.k.shape().with(1, call.heads), g.dtype());
  Tensor dv = call.packed ? dq : empty(in.v.shape().with(1, call.heads), g.dtype());
  with_float(g.dtype(), [&]<class T>(T) {
    const SumOverParts<T> dk_sum(call, dk, Section::k, call.width),
        dv_sum(call, dv, Section::v, call.value_width);
    each_part<T>(call, in, weights, [&](int64_t head, const kernels::Head<T>& task, T* scratch) {
      float_loops<T>().attention_backward(
          task, head_rows<T>(call, g, head, Section::first), head_rows<T>(call, dq, head, Section::q),
          dk_sum.place_for(head, task.part), dv_sum.place_for(head, task.part), scratch,
          static_cast<T*>(product_scratch()));
    });
    dk_sum.add_terms();
    dv_sum.add_terms();
  });
  gradients.give(0, std::move(dq));
  if (call.packed) return;
  // A shared head of k or v gets the sum from the heads that it served.
  const auto by_key_head = [&](Tensor x) {
    if (call.group() == 1) return x;
    return sum(reshape(x, {call.batch, call.key_heads, call.group(), call.keys, x.shape().back()}), 2);
  };
  gradients.give(1, by_key_head(std::move(dk)));
  gradients.give(2, by_key_head(std::move(dv)));
}

}  // namespace

Tensor fused_attention(const Attention& call, const AttentionInputs& in) {
  const DType dtype = in.q.dtype();
  Tensor out = empty(in.q.shape().with(-1, call.packed ? call.heads * call.width : call.value_width), dtype);
  // Weights that would take more room than q, k, v and the result together are computed twice instead.
  const int64_t room = call.padded_queries() * kernels::kept_per_query(call.keys, call.dropout);
  const bool keep_weights = recording(in.q, in.k, in.v) && room <= 4 * call.queries * call.width;
  const Tensor weights = keep_weights ? empty({call.batch * call.heads, room}, dtype) : Tensor();
  constexpr int64_t few_queries = 2;  // from three on, the kernel's blocks are as fast
  const bool is_decoding = call.queries <= few_queries && !keep_weights && call.dropout.threshold == 0;
  with_float(dtype, [&]<class T>(T) {
    each_part<T>(call, in, weights, [&](int64_t head, const kernels::Head<T>& task, T* scratch) {
      const kernels::Matrix<T> result = head_rows<T>(call, out, head, Section::first);
      if (is_decoding) return attend_query_by_query(task, result, scratch);
      float_loops<T>().attention(task, result, scratch, static_cast<T*>(product_scratch()));
    });
  });
  record_jointly(
      Attention::name, out, saved(in.q, in.k, in.v, in.mask, in.lengths, weights), inputs(in.q, in.k, in.v),
      [call](auto& g, auto& gradients, auto& q, auto& k, auto& v, auto& mask, auto& lengths, auto& weights) {
        attention_backward(call, g, gradients, {q, k, v, mask, lengths}, weights);
      });
  return out;
}

}  // namespace xtape
