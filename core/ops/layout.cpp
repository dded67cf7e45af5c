#include <cmath>

#include "common.hpp"

// Operations that keep the elements and change their shape, order or type.
namespace xtape {
namespace {

using kernels::Zip;

template <class From, class To>
void cast(const From* from, To* to, int64_t count) {
  if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    const From* bad = std::find_if(from, from + count, [](From v) { return !(v >= -0x1p63 && v < 0x1p63); });
    if (bad != from + count) fail(ErrorCode::constraint, "to", "{} does not fit in int64", *bad);
  }
  share_runs(count, cost::cast,
             [&](int64_t first, int64_t run) { std::copy_n(from + first, run, to + first); });
}

/// The way back from `concat`. Parts that are contiguous in a gradient that is not needed again are not
/// copied.
void give_parts(const Tensor& g, Gradients& gradients, int axis, std::span<const int64_t> starts) {
  const bool in_place =
      !Tape::current() && Internals::is_sole_owner(g) && extent_between(g.shape(), 0, axis) == 1;
  const auto whole = in_place ? std::allocate_shared<Tensor>(pool::Allocator<Tensor>(), g) : nullptr;
  const int64_t inner = extent_between(g.shape(), axis + 1, g.rank());
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    if (!gradients.needs(i)) continue;
    gradients.give(i, in_place ? Internals::break_off(whole, starts[i] * inner,
                                                      g.shape().with(axis, starts[i + 1] - starts[i]))
                               : slice(g, axis, starts[i], starts[i + 1]));
  }
}

}  // namespace

Tensor Tensor::to(DType wanted) const {
  if (wanted == dtype()) return *this;
  if (tracing()) return trace::add_node(Primitive::cast, {*this}, {}, [&] { return to(wanted); });
  Tensor out = empty(shape(), wanted);
  with_type(dtype(), [&]<class From>(From) {
    with_type(wanted, [&]<class To>(To) { cast(raw<From>(*this), raw<To>(out), size()); });
  });
  record("to", out, saved(), wrt(*this, [original = dtype()](const Tensor& g) { return g.to(original); }));
  return out;
}

Tensor Tensor::clone() const { return broadcast_to(*this, shape()); }

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  require(broadcasts_to(x.shape(), shape), "broadcast_to", "{} does not broadcast to {}", x.shape(), shape);
  Tensor out = zip_or_trace(Zip::copy, shape, {&x});
  record("broadcast_to", out, saved(), wrt(x, [](auto& g) { return g; }));
  return out;
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  Shape full = shape;
  if (const int64_t* open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    require(std::count(shape.begin(), shape.end(), -1) == 1, "reshape", "{} has more than one -1", shape);
    const int64_t known = shape.with(open - shape.begin(), 1).elements();
    require(known > 0, "reshape", "the -1 in {} could be anything, since there are no elements", shape);
    full[open - shape.begin()] = x.size() / known;
  }
  require(full.elements() == x.size(), "reshape", "cannot reshape {} to {}", x.shape(), shape);
  Tensor out = Internals::view(x, full);
  record("reshape", out, saved(), wrt(x, [original = x.shape()](auto& g) { return reshape(g, original); }));
  return out;
}

Tensor flatten(const Tensor& x, int64_t first_axis, int64_t last_axis) {
  if (x.rank() == 0) return reshape(x, {1});
  const Shape& shape = x.shape();
  const int first = resolve_axis("flatten", first_axis, shape),
            last = resolve_axis("flatten", last_axis, shape);
  require(first <= last, "flatten", "axis {} comes after axis {}", first_axis, last_axis);
  Shape flat(shape.begin(), shape.begin() + first);
  flat.push_back(extent_between(shape, first, last + 1));
  for (int axis = last + 1; axis < x.rank(); ++axis) flat.push_back(shape[axis]);
  return reshape(x, flat);
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  const AxisSet chosen = resolve_axes("squeeze", axes, x.shape());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!chosen[axis] || x.shape()[axis] != 1) shape.push_back(x.shape()[axis]);
  }
  return reshape(x, shape);
}

Tensor unsqueeze(const Tensor& x, int64_t axis) {
  pool::Vector<int64_t> extents(x.shape().begin(), x.shape().end());
  extents.insert(extents.begin() + resolve_axis("unsqueeze", axis, x.shape(), 1), 1);
  return reshape(x, Shape(extents.begin(), extents.end()));
}

Tensor permute(const Tensor& x, const Axes& order) {
  require(order.size() == x.rank(), "permute", "the order {} must name each axis of {}", order, x.shape());
  resolve_axes("permute", order, x.shape());
  if (tracing()) {
    Axes axes;
    for (const int64_t axis : order) axes.push_back(resolve_axis("permute", axis, x.shape()));
    return trace::add_node(Primitive::permute, {x}, {.axes = axes}, [&] { return permute(x, order); });
  }
  const Strided original(x);
  Strided reordered = original;
  Shape shape = x.shape();
  Axes inverse = order;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = x.shape()[order[axis]];
    reordered.strides[axis] = original.strides[order[axis]];
    inverse[order[axis]] = axis;
  }
  Tensor out = empty(shape, x.dtype());
  zip(Zip::copy, x.dtype(), shape, Strided(out), {&reordered, 1});
  record("permute", out, saved(), wrt(x, [inverse](auto& g) { return permute(g, inverse); }));
  return out;
}

Tensor transpose(const Tensor& x, int64_t axis_a, int64_t axis_b) {
  Axes order;
  for (int axis = 0; axis < x.rank(); ++axis) order.push_back(axis);
  const int a = resolve_axis("transpose", axis_a, x.shape()),
            b = resolve_axis("transpose", axis_b, x.shape());
  std::swap(order[a], order[b]);
  return permute(x, order);
}

static Tensor concat_all(std::span<const Tensor> parts, int64_t given_axis) {
  require(!parts.empty(), "concat", "expected at least one tensor");
  const Shape& first = parts[0].shape();
  const int axis = resolve_axis("concat", given_axis, first);
  if (tracing())
    return trace::add_node(Primitive::concat, std::vector(parts.begin(), parts.end()), {.axis = axis},
                           [&] { return concat_all(parts, axis); });
  pool::Vector<int64_t> starts = {0};
  for (const Tensor& part : parts) {
    require_same_dtype("concat", parts[0], part);
    require(part.rank() == first.size() && part.shape().with(axis, first[axis]) == first, "concat",
            "the shapes {} and {} may differ only on axis {}", first, part.shape(), axis);
    starts.push_back(starts.back() + part.shape()[axis]);
  }
  Tensor out = empty(first.with(axis, starts.back()), parts[0].dtype());
  for (size_t i = 0; i < parts.size(); ++i) {
    const Strided part(parts[i]);
    zip(Zip::copy, out.dtype(), parts[i].shape(), Strided(out).from(axis, starts[i]), {&part, 1});
  }
  record_jointly("concat", out, saved(),
                 pool::Vector<std::reference_wrapper<const Tensor>>(parts.begin(), parts.end()),
                 [axis, starts = std::move(starts)](auto& g, auto& gradients) {
                   give_parts(g, gradients, axis, starts);
                 });
  return out;
}

Tensor concat(const std::vector<Tensor>& parts, int64_t axis) { return concat_all(parts, axis); }
Tensor concat(std::initializer_list<Tensor> parts, int64_t axis) { return concat_all(parts, axis); }

Tensor stack(const std::vector<Tensor>& parts, int64_t axis) {
  require(!parts.empty(), "stack", "expected at least one tensor");
  std::vector<Tensor> layers;
  for (const Tensor& part : parts) {
    require(part.shape() == parts[0].shape(), "stack", "the shapes {} and {} differ", parts[0].shape(),
            part.shape());
    layers.push_back(unsqueeze(part, axis));
  }
  return concat(layers, axis);
}

}  // namespace xtape
