#include "dense.hpp"

// The fused feed-forward block. A block of rows goes through both products, the activation and dropout
// while it is in cache. Kept for the way back: the hidden values, and their slopes times the mask.
namespace xtape {
namespace {

constexpr const char* block_name = "feedforward";

RowBlocks blocks_for(const Tensor& x, const Dense& up, const Dense& down) {
  return {rows_of(x), std::max(up.weight.size(), down.weight.size())};
}

void block_backward(const Tensor& g, Gradients& gradients, const Tensor& x, const Dense& up,
                    const Dense& down, const Tensor& hidden, const Tensor& slopes) {
  const RowBlocks blocks = blocks_for(x, up, down);
  DenseBackward up_backward(up, blocks, gradients, 1), down_backward(down, blocks, gradients, 3);
  Tensor dx = gradients.needs(0) ? empty(x.shape(), x.dtype()) : Tensor();
  with_float(x.dtype(), [&]<class T>(T) {
    blocks.each([&](int64_t block, int64_t first, int64_t rows) {
      const Tensor temporary = empty({rows, up.out()}, x.dtype());
      T* const dh = raw<T>(temporary);
      down_backward.run<T>(block, rows, row_at<T>(hidden, first), row_at<T>(g, first), dh);
      share_runs(temporary.size(), cost::arithmetic.of<T>(1), [&](int64_t start, int64_t count) {
        zip_run<T>(kernels::Zip::chain, count, dh + start, {dh + start}, {row_at<T>(slopes, first) + start});
      });
      up_backward.run<T>(block, rows, row_at<T>(x, first), dh, row_at<T>(dx, first));
    });
  });
  gradients.give(0, std::move(dx));
  up_backward.finish();
  down_backward.finish();
}

Tensor block_forward(const Tensor& x, const Dense& up, const Dense& down, AnyFormula activation,
                     const kernels::DropoutMask& mask) {
  const int64_t width = up.out();
  Tensor out = empty(x.shape().with(-1, down.out()), x.dtype()), hidden, slopes;
  if (recording(x, up.weight, up.bias, down.weight, down.bias)) {
    hidden = empty({rows_of(x), width}, x.dtype());
    slopes = empty(hidden.shape(), x.dtype());
  }
  with_float(x.dtype(), [&]<class T>(T) {
    blocks_for(x, up, down).each([&](int64_t, int64_t first, int64_t rows) {
      const Tensor temporary = hidden.defined() ? Tensor() : empty({rows, width}, x.dtype());
      T* const h = hidden.defined() ? row_at<T>(hidden, first) : raw<T>(temporary);
      T* const slope = row_at<T>(slopes, first);
      up.forward<T>(rows, row_at<T>(x, first), h);
      map<T>(activation, rows * width, h, h, slope, mask, first * width);
      down.forward<T>(rows, h, row_at<T>(out, first));
    });
  });
  record_jointly(block_name, out, saved(x, up.weight, down.weight, hidden, slopes),
                 inputs(x, up.weight, up.bias, down.weight, down.bias),
                 [layout = up.output_first](auto& g, auto& gradients, auto& x, auto& w_up, auto& w_down,
                                            auto& hidden, auto& slopes) {
                   block_backward(g, gradients, x, {w_up, {}, layout}, {w_down, {}, layout}, hidden, slopes);
                 });
  return out;
}

Tensor block(const Tensor& x, const Dense& up, const Dense& down, Activation activation, double dropout) {
  up.check(block_name, x, x.shape());
  down.check(block_name, x, x.shape().with(-1, up.out()));
  const kernels::DropoutMask mask = draw_mask(block_name, dropout);
  if (prefer_definition()) {
    return down.definition(block_name, apply_mask(activate(up.definition(block_name, x), activation), mask));
  }
  return with_activation(activation,
                         [&](auto formula) { return block_forward(x, up, down, AnyFormula(formula), mask); });
}

}  // namespace

Tensor feedforward(const Tensor& x, const Tensor& w_up, const Tensor& w_down, const Tensor& b_up,
                   const Tensor& b_down, Activation activation) {
  return block(x, {w_up, b_up, false}, {w_down, b_down, false}, activation, 0);
}

Tensor fused_linear_pair(const Tensor& x, const Tensor& w_up, const Tensor& b_up, const Tensor& w_down,
                         const Tensor& b_down, Activation activation, double dropout) {
  return block(x, {w_up, b_up, true}, {w_down, b_down, true}, activation, dropout);
}

}  // namespace xtape
