#include <cmath>

#include <xtape/arrays.hpp>

#include "common.hpp"

// Rotary positions: each pair of features is a point in the plane, turned by an angle that grows with its
// position.
namespace xtape {
namespace {

/// Of the angles [T, D / 2].
struct Turns {
  Tensor cosines, sines;
  bool interleaved;
};

Turns turns_for(const Tensor& x, int64_t first_position, const RotaryOptions& options) {
  // In float64 whatever the dtype: a float32 angle at position 100,000 would be off by 0.004.
  const int64_t pairs = x.shape().back() / 2;
  const Tensor speeds = exp(arange(pairs, DType::float64) * (-std::log(options.base) / pairs));
  const Tensor angles = unsqueeze(arange(x.shape()[-2], DType::float64) + first_position, 1) * speeds;
  return {cos(angles).to(x.dtype()), sin(angles).to(x.dtype()), options.interleaved};
}

Tensor rotary_definition(const Tensor& x, const Turns& turns) {
  const int64_t pairs = x.shape().back() / 2, axis = turns.interleaved ? -1 : -2;
  Shape paired = x.shape().with(-1, turns.interleaved ? pairs : 2);
  paired.push_back(turns.interleaved ? 2 : pairs);
  const std::vector<Tensor> point = unbind(reshape(x, paired), axis);
  const Tensor first = point[0] * turns.cosines - point[1] * turns.sines;
  const Tensor second = point[1] * turns.cosines + point[0] * turns.sines;
  return reshape(stack({first, second}, axis), x.shape());
}

/// A pair's first features are `step` apart, and its second comes `gap` after its first.
template <int64_t step, class T>
void turn_row(int64_t pairs, int64_t gap, const T* x, const T* cosines, const T* sines, T* __restrict out) {
  for (int64_t i = 0; i < pairs; ++i) out[i * step] = x[i * step] * cosines[i] - x[i * step + gap] * sines[i];
  for (int64_t i = 0; i < pairs; ++i)
    out[i * step + gap] = x[i * step + gap] * cosines[i] + x[i * step] * sines[i];
}

Tensor fused_rotary(const Tensor& x, const Turns& turns) {
  Tensor out = empty(x.shape(), x.dtype());
  const int64_t pairs = x.shape().back() / 2, length = x.shape()[-2];
  with_float(x.dtype(), [&]<class T>(T) {
    share_each(rows_of(x), cost::formula.of<T>(x.size()), [&](int64_t row) {
      const T *cosines = row_at<T>(turns.cosines, row % length),
              *sines = row_at<T>(turns.sines, row % length);
      if (turns.interleaved)
        return turn_row<2>(pairs, 1, row_at<T>(x, row), cosines, sines, row_at<T>(out, row));
      turn_row<1>(pairs, pairs, row_at<T>(x, row), cosines, sines, row_at<T>(out, row));
    });
  });
  // The gradient of a turn is the turn back.
  record("rotary", out, saved(), wrt(x, [turns](const Tensor& g) {
           return fused_rotary(g, {turns.cosines, -turns.sines, turns.interleaved});
         }));
  return out;
}

}  // namespace

Tensor rotary(const Tensor& x, int64_t first_position, const RotaryOptions& options) {
  require_float("rotary", x);
  require(x.rank() >= 2 && x.shape().back() > 0 && x.shape().back() % 2 == 0, "rotary",
          "expected [..., T, D] with an even D above 0, got {}", x.shape());
  require(std::isfinite(options.base) && options.base > 0, "rotary",
          "the base must be finite and above 0, got {}", options.base);
  const Turns turns = turns_for(x, first_position, options);
  return prefer_definition() ? rotary_definition(x, turns) : fused_rotary(x, turns);
}

}  // namespace xtape
