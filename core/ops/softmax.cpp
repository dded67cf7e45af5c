
#include "common.hpp"

namespace xtape {
namespace {

Tensor softmax_forward(bool logarithm, const Tensor& x) {
  Tensor out = empty(x.shape(), x.dtype());
  with_float(x.dtype(), [&]<class T>(T) {
    share_ranges(rows_of(x), softmax_nanoseconds(x), [&](int64_t begin, int64_t end) {
      float_loops<T>().softmax(logarithm, end - begin, x.shape().back(), row_at<T>(x, begin), 1,
                               row_at<T>(out, begin), nullptr);
    });
  });
  return out;
}

Tensor softmax_backward(bool logarithm, const Tensor& g, const Tensor& y) {
  Tensor dx = empty(y.shape(), y.dtype());
  with_float(y.dtype(), [&]<class T>(T) {
    share_ranges(rows_of(y), softmax_nanoseconds(y), [&](int64_t begin, int64_t end) {
      float_loops<T>().softmax_backward(logarithm, end - begin, y.shape().back(), row_at<T>(y, begin),
                                        row_at<T>(g, begin), row_at<T>(dx, begin));
    });
  });
  return dx;
}

Tensor softmax_definition(bool logarithm, const Tensor& x, int64_t axis) {
  const Tensor shifted = x - amax(detach(x), axis, true), powers = exp(shifted),
               total = sum(powers, axis, true);
  return logarithm ? shifted - log(total) : powers / total;
}

Tensor any_softmax(const char* name, bool logarithm, const Tensor& x, int64_t axis) {
  require_float(name, x);
  const bool last = resolve_axis(name, axis, x.shape()) == x.rank() - 1;
  if (x.size() == 0) return x.clone();
  if (tracing() && trace::options().whole_norms)
    return trace::add_node(logarithm ? Primitive::log_softmax : Primitive::softmax, {x},
                           {.axis = resolve_axis(name, axis, x.shape())},
                           [&] { return any_softmax(name, logarithm, x, axis); });
  if (prefer_definition()) return softmax_definition(logarithm, x, axis);
  Tensor out = last ? softmax_forward(logarithm, x) : softmax_definition(logarithm, detach(x), axis);
  record(name, out, saved(out), wrt(x, [=](auto& g, auto& out) {
           if (last) return softmax_backward(logarithm, g, out);
           return logarithm ? g - exp(out) * sum(g, axis, true) : out * (g - sum(g * out, axis, true));
         }));
  return out;
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t axis) { return any_softmax("softmax", false, x, axis); }
Tensor log_softmax(const Tensor& x, int64_t axis) { return any_softmax("log_softmax", true, x, axis); }

}  // namespace xtape
