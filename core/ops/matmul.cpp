#include "dense.hpp"

namespace xtape {
namespace {

/// The matrices of x, for each position among the leading axes of `shape`, to which its own broadcast.
template <class T>
class MatricesOf {
 public:
  MatricesOf(const Tensor& x, bool transposed, const Shape& shape)
      : own_(x.shape()), shape_(shape), size_(own_[-2] * own_[-1]), first_{raw<T>(x), own_[-1]} {
    is_broadcast_ = x.size() != extent_between(shape, 0, shape.size() - 2) * size_;
    if (transposed) first_ = first_.transposed();
  }
  kernels::Matrix<const T> operator[](int64_t position) const {
    kernels::Matrix<const T> matrix = first_;
    matrix.data += (is_broadcast_ ? own_position(position) : position) * size_;
    return matrix;
  }

 private:
  int64_t own_position(int64_t position) const {
    int64_t own = 0;
    for (int64_t axis = -3, stride = 1; axis >= -own_.size(); stride *= own_[axis--]) {
      if (own_[axis] > 1) own += position % shape_[axis] * stride;
      position /= shape_[axis];
    }
    return own;
  }

  const Shape &own_, &shape_;
  int64_t size_;
  kernels::Matrix<const T> first_;
  bool is_broadcast_;
};

Tensor batched_product(const char* name, const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b,
                       Precision precision) {
  const int64_t m = a.shape()[transpose_a ? -1 : -2], k = a.shape()[transpose_a ? -2 : -1],
                n = b.shape()[transpose_b ? -2 : -1];
  Shape shape = broadcast_shape(name, all_but_last(a.shape(), 2), all_but_last(b.shape(), 2));
  const int64_t count = shape.elements();
  shape.push_back(m);
  shape.push_back(n);
  Tensor out = empty(shape, a.dtype());
  with_float(a.dtype(), [&]<class T>(T) {
    const MatricesOf<T> left(a, transpose_a, shape), right(b, transpose_b, shape);
    share_each(count, count * (cost::product_call + cost::product<T>(1.0 * m * n * k)), [&](int64_t i) {
      multiply<T>({m, n, k, left[i], right[i], {raw<T>(out) + i * m * n, n}}, precision);
    });
  });
  return out;
}

/// aᵀ · b, the form of a weight's gradient: each thread sums over the rows that it made itself.
Tensor product_over_rows(const Tensor& a, const Tensor& b, Precision precision) {
  const int64_t m = a.shape()[1], n = b.shape()[1];
  const RowBlocks blocks(a.shape()[0], m * n);
  Tensor parts = blocks.terms({m, n}, a.dtype());
  with_float(a.dtype(), [&]<class T>(T) {
    blocks.each([&](int64_t block, int64_t first, int64_t rows) {
      multiply<T>({m,
                   n,
                   rows,
                   {row_at<T>(a, first), 1, m},
                   {row_at<T>(b, first), n},
                   {raw<T>(parts) + block * m * n, n}},
                  precision);
    });
  });
  return blocks.total(std::move(parts), {m, n});
}

}  // namespace

Tensor product(const char* name, const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b,
               Precision precision) {
  if (tracing()) {
    const Tensor left = transpose_a ? transpose(a) : a, right = transpose_b ? transpose(b) : b;
    return trace::add_node(Primitive::matmul, {left, right}, {}, [&] { return matmul(left, right); });
  }
  if (a.rank() > 2 && b.rank() == 2 && !transpose_a) {
    // One tall product is faster than many, and b's gradient then needs no sum over the batch.
    const Tensor tall = product(name, flatten(a, 0, -2), false, b, transpose_b, precision);
    return reshape(tall, a.shape().with(-1, tall.shape().back()));
  }
  Tensor out = a.rank() == 2 && b.rank() == 2 && transpose_a && !transpose_b
                   ? product_over_rows(a, b, precision)
                   : batched_product(name, a, transpose_a, b, transpose_b, precision);
  record(name, out, saved(a, b),
         wrt(a,
             [=](auto& g, auto&, auto& b) {
               return transpose_a ? product(name, b, transpose_b, g, true, precision)
                                  : product(name, g, false, b, !transpose_b, precision);
             }),
         wrt(b, [=](auto& g, auto& a, auto&) {
           return transpose_b ? product(name, g, true, a, transpose_a, precision)
                              : product(name, a, !transpose_a, g, false, precision);
         }));
  return out;
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  require_float("matmul", a);
  require_same_dtype("matmul", a, b);
  require(a.rank() > 0 && b.rank() > 0 && a.shape()[-1] == b.shape()[b.rank() == 1 ? -1 : -2], "matmul",
          "cannot multiply {} by {}: the inner extents must be equal", a.shape(), b.shape());
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
  return product("matmul", a, false, b, false);
}

}  // namespace xtape
