#include "dense.hpp"

namespace xtape {

void Dense::check(const char* name, const Tensor& x, const Shape& shape) const {
  require_float(name, x);
  require_same_dtype(name, x, weight);
  require_same_dtype(name, x, bias);
  require(weight.rank() == 2, name, "a weight must have two axes, got {}", weight.shape());
  require(!shape.empty(), name, "the input must have at least one axis, but it is a scalar");
  require(shape.back() == in(), name,
          "the input's last axis is {}, but the weight {} takes {}; the input is {}", shape.back(),
          weight.shape(), in(), shape);
  if (!bias.defined()) return;
  require(bias.shape() == Shape{out()}, name, "the bias is {}, but the weight {} gives {}", bias.shape(),
          weight.shape(), out());
}

Tensor Dense::definition(const char* name, const Tensor& x) const {
  if (x.rank() == 1) return squeeze(definition(name, unsqueeze(x, 0)), 0);
  const Tensor y = product(name, x, false, weight, output_first);
  return bias.defined() ? y + bias : y;
}

DenseBackward::DenseBackward(const Dense& dense, const RowBlocks& blocks, Gradients& gradients,
                             size_t position)
    : dense_(dense), blocks_(blocks), gradients_(gradients), position_(position) {
  const Tensor& weight = dense.weight;
  if (gradients.needs(position)) weight_parts_ = blocks.terms(weight.shape(), weight.dtype());
  if (gradients.needs(position + 1)) bias_parts_ = blocks.terms({dense.out()}, weight.dtype());
}

void DenseBackward::finish() {
  if (weight_parts_.defined())
    gradients_.give(position_, blocks_.total(std::move(weight_parts_), dense_.weight.shape()));
  if (bias_parts_.defined())
    gradients_.give(position_ + 1, blocks_.total(std::move(bias_parts_), {dense_.out()}));
}

namespace {

void linear_backward(const Tensor& g, Gradients& gradients, const Tensor& x, const Tensor& weight) {
  const Tensor no_bias;
  const Dense dense{weight, no_bias, true};
  const RowBlocks blocks(rows_of(x), weight.size());
  DenseBackward backward(dense, blocks, gradients, 1);
  Tensor dx = gradients.needs(0) ? empty(x.shape(), x.dtype()) : Tensor();
  with_float(x.dtype(), [&]<class T>(T) {
    blocks.each([&](int64_t block, int64_t first, int64_t rows) {
      backward.run<T>(block, rows, row_at<T>(x, first), row_at<T>(g, first), row_at<T>(dx, first));
    });
  });
  gradients.give(0, std::move(dx));
  backward.finish();
}

}  // namespace

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Dense dense{weight, bias, true};
  dense.check("linear", x, x.shape());
  if (prefer_definition()) return dense.definition("linear", x);
  Tensor out = empty(x.shape().with(-1, dense.out()), x.dtype());
  with_float(x.dtype(), [&]<class T>(T) {
    RowBlocks(rows_of(x), weight.size()).each([&](int64_t, int64_t first, int64_t rows) {
      dense.forward<T>(rows, row_at<T>(x, first), row_at<T>(out, first));
    });
  });
  record_jointly("linear", out, saved(x, weight), inputs(x, weight, bias), linear_backward);
  return out;
}

}  // namespace xtape
