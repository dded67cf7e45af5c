#include <xtape/arrays.hpp>

#include "ops/axes.hpp"

// Operations that ask which elements are zero.
namespace xtape {
namespace {

/// The flat positions of the elements that are not zero.
Tensor flat_nonzero(const char* name, const Tensor& x) {
  if (trace::follows(x)) trace::refuse(name, trace::shape_from_numbers);
  const Tensor room = empty({x.size()}, DType::int64);
  int64_t *const positions = raw<int64_t>(room), count = 0;
  with_type(x.dtype(), [&]<class T>(T) {
    const std::span elements(raw<T>(x), x.size());
    // Every position is written and only some are kept, so there is no branch to mispredict.
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      positions[count] = i;
      count += elements[i] != 0;
    }
  });
  return Internals::view(room, 0, {count});
}

}  // namespace

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) {
  broadcast_shape("masked_fill", x.shape(), mask.shape());
  return where(mask, value, x);
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  const Shape shape = broadcast_shape("masked_select", x.shape(), mask.shape());
  const auto whole = [&](const Tensor& y) { return y.shape() == shape ? y : broadcast_to(y, shape); };
  return index_select(flatten(whole(x)), 0, flat_nonzero("masked_select", whole(detach(mask))));
}

Tensor nonzero(const Tensor& x) {
  const Tensor flat = flat_nonzero("nonzero", x);
  Tensor out = empty({flat.size(), x.rank()}, DType::int64);
  const Shape& shape = x.shape();
  share_each(flat.size(), cost::scalar_function * out.size(), [&](int64_t i) {
    int64_t rest = raw<int64_t>(flat)[i], *const row = row_at<int64_t>(out, i);
    for (int axis = shape.size() - 1; axis > 0; --axis) {
      row[axis] = rest % shape[axis];
      rest /= shape[axis];
    }
    if (!shape.empty()) row[0] = rest;
  });
  return out;
}

Tensor any(const Tensor& x, const Axes& axes, bool keepdims) {
  return ReducedAxes("any", x, axes, keepdims).run(kernels::Reduce::sum, not_equal(x, 0)) > 0;
}

Tensor all(const Tensor& x, const Axes& axes, bool keepdims) {
  return equal(ReducedAxes("all", x, axes, keepdims).run(kernels::Reduce::sum, equal(x, 0)), 0);
}

}  // namespace xtape
