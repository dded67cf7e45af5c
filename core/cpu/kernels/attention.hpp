#pragma once

#include "functions.hpp"
#include "product.hpp"
#include "random.hpp"

// Attention for one head, a block of queries at a time. Scores are held transposed, [key, query], so that
// each query has a lane to itself and the softmax needs no sums across lanes. Unless the weights were kept,
// the backward pass computes them again.
namespace xtape::kernels::XTAPE_SET {
namespace {

/// By the block of queries from `first` on.
template <class T>
int64_t keys_seen(const Head<T>& head, int64_t first) {
  return head.causal ? lesser(head.visible_keys, head.first_query + lesser(first + query_block, head.queries))
                     : head.visible_keys;
}

template <class T>
class QueryBlock {
 public:
  QueryBlock(const Head<T>& head, int64_t first, T* scratch, T* product_scratch)
      : head_(head),
        first_(first),
        count_(lesser(query_block, head.queries - first)),
        padded_(round_up(count_, lanes<T>)),
        seen_(keys_seen(head, first)),
        scale_(1 / __builtin_sqrt(head.width)),
        weights_{head.kept ? head.kept + first * kept_per_query(head.keys, head.dropout) : scratch,
                 query_block},
        dropped_(head.dropout.threshold ? weights_.from(head.keys) : weights_),
        slopes_{scratch + 2 * head.keys * query_block, query_block},
        columns_(slopes_.from(head.keys)),
        product_scratch_(product_scratch) {}

  void forward(Matrix<T> out) {
    weigh();
    multiply({count_, head_.value_width, seen_, dropped_.transposed(), head_.v, out.from(first_)});
  }

  void backward(Matrix<const T> g, Matrix<T> dq, Matrix<T> dk, Matrix<T> dv) {
    const bool adds = first_ > head_.part * query_block;
    if (!head_.kept) weigh();
    dot_with_block(head_.v, g, head_.value_width, slopes_);
    softmax_backward_over_keys();
    multiply({seen_, head_.value_width, count_, dropped_, g.from(first_), dv, nullptr, adds});
    multiply({seen_, head_.width, count_, slopes_, head_.q.from(first_), dk, nullptr, adds});
    multiply({count_, head_.width, seen_, slopes_.transposed(), head_.k, dq.from(first_)});
  }

 private:
  static constexpr int registers = lesser(4, query_block / lanes<T>);

  void multiply(const Product<T>& p) { XTAPE_SET::multiply(head_.operands, p, product_scratch_); }

  void weigh() {
    dot_with_block(head_.k, head_.q, head_.width, weights_);
    if (head_.mask.data) copy_block(head_.mask, seen_, slopes_);
    softmax_over_keys();
    if (!head_.dropout.threshold) return;
    dropout<T>(head_.dropout, head_.first_draw + first_ * head_.keys, seen_ * query_block, weights_.data,
               dropped_.data, nullptr);
  }

  /// The block's rows of `x` as columns, padded with zeros.
  void copy_block(Matrix<const T> x, int64_t width, Matrix<T> to) {
    if (count_ < query_block) __builtin_memset(to.data, 0, width * query_block * sizeof(T));
    copy<T>(width, count_, to, x.from(first_).transposed());
  }

  /// out[key, query] = per_key[key] · per_query[query]
  void dot_with_block(Matrix<const T> per_key, Matrix<const T> per_query, int64_t width, Matrix<T> out) {
    copy_block(per_query, width, columns_);
    if (padded_ < query_block) __builtin_memset(out.data, 0, seen_ * query_block * sizeof(T));
    multiply({seen_, padded_, width, per_key, columns_, out});
  }

  [[gnu::flatten]] void softmax_over_keys() {
    constexpr double hidden = -std::numeric_limits<double>::infinity();
    const QueryBlock b = *this;  // a copy that stores cannot alias
    const bool masked = head_.mask.data, causal = head_.causal;
    const int64_t position = head_.first_query + first_;  // of the block, among the keys
    each_vector<T, registers>(padded_, [&](int64_t j, auto io) {
      using V = typename decltype(io)::V;
      const V query = lane_numbers<T, sizeof(V) / sizeof(Batch<T>)>() + j;
      V top = std::numeric_limits<T>::lowest(), sum = 0;
      for (int64_t key = 0; key < b.seen_; ++key) {
        V score = io.load(b.weights_.at(key) + j) * b.scale_;
        if (masked) score = score + io.load(b.slopes_.at(key) + j);
        if (causal && key > position) score = where(less(query, key - position), hidden, score);
        io.store(b.weights_.at(key) + j, score);
        top = larger(top, score);
      }
      for (int64_t key = 0; key < b.seen_; ++key) {
        const V power = flushed_exp(io.load(b.weights_.at(key) + j) - top);
        io.store(b.weights_.at(key) + j, power);
        sum = sum + power;
      }
      // The sum is at least 1 unless every key is hidden, and then the weights stay 0.
      const V inverse = 1.0 / larger(sum, 1.0);
      for (int64_t key = 0; key < b.seen_; ++key) {
        io.store(b.weights_.at(key) + j, io.load(b.weights_.at(key) + j) * inverse);
      }
    });
  }

  /// Turns the dropped weights' gradient, in `slopes_`, into that of the unscaled scores.
  [[gnu::flatten]] void softmax_backward_over_keys() {
    const QueryBlock b = *this;
    each_vector<T, registers>(padded_, [&](int64_t j, auto io) {
      typename decltype(io)::V mean = 0;
      for (int64_t key = 0; key < b.seen_; ++key) {
        mean = mean + io.load(b.dropped_.at(key) + j) * io.load(b.slopes_.at(key) + j);
      }
      for (int64_t key = 0; key < b.seen_; ++key) {
        T* const slope = b.slopes_.at(key) + j;
        const auto own = io.load(slope) * io.load(b.dropped_.at(key) + j);
        io.store(slope, (own - mean * io.load(b.weights_.at(key) + j)) * b.scale_);
      }
    });
  }

  const Head<T>& head_;
  int64_t first_, count_, padded_, seen_;
  T scale_;
  Matrix<T> weights_, dropped_, slopes_, columns_;
  T* product_scratch_;
};

template <class T>
void attention(const Head<T>& head, Matrix<T> out, T* scratch, T* product_scratch) {
  [[maybe_unused]] const FlushDenormals flush;
  for (int64_t first = head.part * query_block; first < head.queries; first += head.parts * query_block) {
    QueryBlock<T>(head, first, scratch, product_scratch).forward(out);
  }
}

template <class T>
void attention_backward(const Head<T>& head, Matrix<const T> g, Matrix<T> dq, Matrix<T> dk, Matrix<T> dv,
                        T* scratch, T* product_scratch) {
  [[maybe_unused]] const FlushDenormals flush;
  // The first block sets the gradients of the keys that it sees, and the others add to them.
  const int64_t set = head.queries > 0 ? keys_seen(head, head.part * query_block) : 0;
  const T zero = 0;
  copy<T>(head.keys - set, head.width, dk.from(set), {&zero, 0, 0});
  copy<T>(head.keys - set, head.value_width, dv.from(set), {&zero, 0, 0});
  for (int64_t first = head.part * query_block; first < head.queries; first += head.parts * query_block) {
    QueryBlock<T>(head, first, scratch, product_scratch).backward(g, dq, dk, dv);
  }
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
