#include <cmath>

#include "common.hpp"

namespace xtape {

kernels::DropoutMask draw_mask(const char* operation, double p) {
  require(p >= 0 && p < 1, operation, "the dropout rate must be at least 0 and below 1, got {}", p);
  if (p == 0) return {};
  constexpr double outcomes = 1 << 16;  // of one element's random bits
  const double threshold = std::clamp(std::round(p * outcomes), 1.0, outcomes - 1);
  return {draw_key(), static_cast<uint32_t>(threshold), 1 / (1 - p)};
}

Tensor apply_mask(const Tensor& x, const kernels::DropoutMask& mask) {
  if (mask.threshold == 0) return x;
  Tensor out = empty(x.shape(), x.dtype());
  with_float(x.dtype(), [&]<class T>(T) {
    share_runs(x.size(), cost::dropout, [&](int64_t first, int64_t run) {
      float_loops<T>().dropout(mask, first, run, raw<T>(x) + first, raw<T>(out) + first, nullptr);
    });
  });
  // The mask is made again from its key, which costs less than keeping it.
  record("dropout", out, saved(), wrt(x, [mask](auto& g) { return apply_mask(g, mask); }));
  return out;
}

Tensor dropout(const Tensor& x, double p) {
  require_float("dropout", x);
  return apply_mask(x, draw_mask("dropout", p));
}

}  // namespace xtape
