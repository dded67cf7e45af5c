// What `linear` and the feed-forward block share: an affine map, run on blocks of rows.
#pragma once

#include <bit>

#include <xtape/recurrence.hpp>

#include "common.hpp"

namespace xtape {

/// Cuts rows into blocks that one thread takes from start to finish, while they are in its cache. Each
/// block adds up its own parameter gradients, so the cut depends on the shapes alone.
class RowBlocks {
 public:
  /// `weights` is the size of the largest matrix that a row meets.
  RowBlocks(int64_t rows, int64_t weights) : rows_(rows) {
    const double multiply_adds = 1.0 * rows * (weights + multiply_adds_per_row);
    nanoseconds_ = cost::product<float>(cost::cached_product_share * multiply_adds);
    // Every block packs the weights and sums a gradient for them, which takes enough rows to pay off.
    const int64_t least_rows = weights <= l1_weights ? 32 : 64;
    if (weights <= l2_weights && rows >= 2 * least_rows && multiply_adds >= least_multiply_adds) {
      count_ = std::max<uint64_t>(std::bit_floor<uint64_t>(rows / cached_rows), 2);
    }
  }
  int64_t count() const { return count_; }
  /// Room for each block's term of a sum, and then that sum.
  Tensor terms(const Shape& shape, DType dtype) const {
    return empty(count_ > 1 ? Shape{count_, shape.elements()} : shape, dtype);
  }
  Tensor total(Tensor terms, const Shape& shape) const {
    return count_ > 1 ? Internals::view(reduce(kernels::Reduce::sum, terms, 1), shape) : std::move(terms);
  }

  /// Calls `body(block, first_row, rows)` for each.
  template <class Body>
  void each(Body body) const {
    share_each(count_, nanoseconds_, [&](int64_t block) {
      const int64_t first = rows_ * block / count_;
      body(block, first, rows_ * (block + 1) / count_ - first);
    });
  }

 private:
  // These decide the order of a sum, so a change to one changes the last bits of training.
  static constexpr int64_t multiply_adds_per_row = 256;   // what a row costs beside its product
  static constexpr double least_multiply_adds = 100'000;  // about 2 µs: less is not worth two threads
  static constexpr int64_t cached_rows = 384;             // stay in L2; smaller blocks gain under 2%
  static constexpr int64_t l1_weights = 8 * 1024;
  // Weights too large for the cache are better divided among the threads by the products themselves.
  static constexpr int64_t l2_weights = 128 * 1024;

  int64_t rows_;
  double nanoseconds_;
  int64_t count_ = 1;
};

/// y = x · W + bias, where the weight is stored as W or, if `output_first`, as Wᵀ.
struct Dense {
  const Tensor& weight;
  const Tensor& bias;
  bool output_first;

  int64_t in() const { return weight.shape()[output_first ? 1 : 0]; }
  int64_t out() const { return weight.shape()[output_first ? 0 : 1]; }
  /// Checks the parameters against an input of x's dtype and the given shape.
  void check(const char* name, const Tensor& x, const Shape& shape) const;
  /// The same map in primitives.
  Tensor definition(const char* name, const Tensor& x) const;

  template <class T>
  kernels::Matrix<const T> matrix() const {
    const kernels::Matrix<const T> stored{raw<T>(weight), weight.shape()[1]};
    return output_first ? stored.transposed() : stored;
  }
  template <class T>
  void forward(int64_t rows, const T* x, T* y) const {
    multiply<T>({rows, out(), in(), {x, in()}, matrix<T>(), {y, out()}, raw<T>(bias)});
  }
};

/// The backward pass of a Dense whose weight is input number `position`, and whose bias is the next.
class DenseBackward {
 public:
  DenseBackward(const Dense& dense, const RowBlocks& blocks, Gradients& gradients, size_t position);

  /// `dx` may be null.
  template <class T>
  void run(int64_t block, int64_t rows, const T* x, const T* g, T* dx) const {
    const int64_t in = dense_.in(), out = dense_.out();
    const kernels::Matrix<const T> inputs{x, in}, incoming{g, out};
    const auto for_input_and_bias = [&] {
      if (dx) multiply<T>({rows, in, out, incoming, dense_.matrix<T>().transposed(), {dx, in}});
      if (bias_parts_.defined())
        reduce(kernels::Reduce::sum, 1, rows, out, g, raw<T>(bias_parts_) + block * out);
    };
    const auto for_weight = [&] {
      T* const part = raw<T>(weight_parts_) + block * in * out;
      if (dense_.output_first) return multiply<T>({out, in, rows, incoming.transposed(), inputs, {part, in}});
      multiply<T>({in, out, rows, inputs.transposed(), incoming, {part, out}});
    };
    if (!weight_parts_.defined()) return for_input_and_bias();
    // Where a block has many threads, half of them for each product repeat less packing than all for both.
    constexpr int64_t many_threads = 4;
    const double nanoseconds = cost::product<T>(2.0 * rows * in * out);
    if (dx && blocks_.count() > 1 && threads_for(nanoseconds) >= many_threads)
      return share_each(2, nanoseconds, [&](int64_t i) { i == 0 ? for_input_and_bias() : for_weight(); });
    for_input_and_bias();
    for_weight();
  }
  /// Hands the sums of the blocks' parts to the tape.
  void finish();

 private:
  const Dense& dense_;
  const RowBlocks& blocks_;
  Gradients& gradients_;
  size_t position_;
  Tensor weight_parts_, bias_parts_;
};

/// `recurrence` as one entry on the tape, for arguments that have been checked.
RecurrentResult fused_recurrence(RecurrentCell cell, const Tensor& x, const RecurrentWeights& weights,
                                 const RecurrenceOptions& options);

}  // namespace xtape
