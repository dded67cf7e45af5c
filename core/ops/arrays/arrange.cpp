#include <xtape/arrays.hpp>
#include <xtape/record.hpp>

#include "ops/axes.hpp"

// Operations that reorder or repeat the elements, or put a border around them.
namespace xtape {
namespace {

void copy_block(const Shape& shape, DType dtype, const Strided& from, const Strided& to) {
  zip(kernels::Zip::copy, dtype, shape, to, {&from, 1});
}

Tensor flip_axis(const Tensor& x, const Along& along) {
  if (along.inner != 1 || tracing())
    return index_select(x, along.axis, arange(along.extent - 1, -1, -1, DType::int64));
  Tensor out = empty(x.shape(), x.dtype());
  with_type(x.dtype(), [&]<class T>(T) {
    share_each(along.outer, cost::arithmetic.of<T>(x.size(), along.outer), [&](int64_t row) {
      const T* const first = raw<T>(x) + row * along.extent;
      std::reverse_copy(first, first + along.extent, raw<T>(out) + row * along.extent);
    });
  });
  return out;
}

Tensor roll_axis(const Tensor& x, int64_t shift, const Along& along) {
  const int axis = along.axis;
  if (tracing())
    return index_select(x, axis, remainder(arange(along.extent, DType::int64) - shift, along.extent));
  const int64_t wrapped = along.extent == 0 ? 0 : (shift % along.extent + along.extent) % along.extent,
                rest = along.extent - wrapped;
  Tensor out = empty(x.shape(), x.dtype());
  copy_block(x.shape().with(axis, rest), x.dtype(), Strided(x), Strided(out).from(axis, wrapped));
  copy_block(x.shape().with(axis, wrapped), x.dtype(), Strided(x).from(axis, rest), Strided(out));
  record("roll", out, saved(), wrt(x, [rest, along](auto& g) { return roll_axis(g, rest, along); }));
  return out;
}

/// Repeats each run of `run` elements, which makes one axis as many times longer.
Tensor repeat_runs(const char* name, const Tensor& x, int axis, int64_t run, int64_t repeats) {
  require(repeats >= 0, name, "cannot repeat axis {} of {} a negative number of times, {}", axis, x.shape(),
          repeats);
  const int64_t runs = run == 0 ? 0 : x.size() / run;
  return reshape(broadcast_to(reshape(x, {runs, 1, run}), {runs, repeats, run}),
                 x.shape().with(axis, Shape{x.shape()[axis], repeats}.elements()));
}

Shape padded_shape(const Tensor& x, const std::vector<int64_t>& amounts) {
  require(amounts.size() % 2 == 0 && std::ssize(amounts) <= 2 * x.rank(), "pad",
          "expected a pair of amounts for each of the last axes of {}, got {} amounts", x.shape(),
          amounts.size());
  Shape shape = x.shape();
  for (int pair = 0; 2 * pair < std::ssize(amounts); ++pair) {
    const int64_t before = amounts[2 * pair], after = amounts[2 * pair + 1];
    int64_t& extent = shape[-1 - pair];
    require(before >= -extent && after >= -extent - std::min<int64_t>(before, 0) &&
                !__builtin_add_overflow(extent, before, &extent) &&
                !__builtin_add_overflow(extent, after, &extent),
            "pad", "cannot pad axis {} of {} by {} and {}", -1 - pair, x.shape(), before, after);
  }
  return shape;
}

/// The positions within an axis that stand for `positions`, which reach beyond it.
Tensor brought_inside(const Tensor& positions, int64_t extent, PadMode mode) {
  const int64_t last = extent - 1;
  if (mode == PadMode::replicate) return clamp(positions, 0, last);
  if (mode == PadMode::circular) return remainder(positions, extent);
  return last - abs(remainder(positions, maximum(full({}, 2 * last, DType::int64), 1)) - last);
}

}  // namespace

Tensor flip(const Tensor& x, const Axes& axes) {
  const AxisSet chosen = resolve_axes("flip", axes, x.shape());
  if (chosen.none()) return x.clone();
  Tensor out = detach(x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (chosen[axis]) out = flip_axis(out, {"flip", x.shape(), axis});
  }
  record("flip", out, saved(), wrt(x, [axes](auto& g) { return flip(g, axes); }));
  return out;
}

Tensor roll(const Tensor& x, const Shape& shifts, const Axes& axes) {
  require(shifts.size() == std::max(axes.size(), 1), "roll",
          "expected a shift for each axis, got the shifts {} and the axes {} for {}", shifts, axes,
          x.shape());
  if (axes.empty()) return reshape(roll(flatten(x), shifts, 0), x.shape());
  Tensor out = x;
  for (int i = 0; i < axes.size(); ++i) out = roll_axis(out, shifts[i], {"roll", x.shape(), axes[i]});
  return out;
}

Tensor tile(const Tensor& x, const Shape& repeats) {
  Tensor out = x;
  while (out.rank() < repeats.size()) out = unsqueeze(out, 0);
  if (std::ranges::count(repeats, 1) == repeats.size()) return out.clone();
  for (int i = -1; i >= -repeats.size(); --i) {
    const Along along("tile", out.shape(), i);
    if (repeats[i] != 1) out = repeat_runs("tile", out, along.axis, along.extent * along.inner, repeats[i]);
  }
  return out;
}

Tensor repeat_interleave(const Tensor& x, int64_t repeats, std::optional<int64_t> axis) {
  if (!axis) return repeat_interleave(flatten(x), repeats, 0);
  const Along along("repeat_interleave", x.shape(), *axis);
  return repeat_runs("repeat_interleave", x, along.axis, along.inner, repeats);
}

Tensor repeat_interleave(const Tensor& x, const Tensor& repeats, std::optional<int64_t> axis) {
  constexpr const char* name = "repeat_interleave";
  if (!axis) return repeat_interleave(flatten(x), repeats, 0);
  if (trace::follows(repeats)) trace::refuse(name, trace::shape_from_numbers);
  const int64_t extent = Along(name, x.shape(), *axis).extent;
  require(repeats.dtype() == DType::int64 && broadcasts_to(repeats.shape(), extent), name,
          "expected int64 repeats [{}] for axis {} of {}, got {} {}", extent, *axis, x.shape(),
          repeats.dtype(), repeats.shape());
  const Tensor each = broadcast_to(repeats, extent);
  const std::span counts(raw<int64_t>(each), extent);
  int64_t total = 0;
  for (const int64_t count : counts) {
    require(count >= 0 && !__builtin_add_overflow(total, count, &total), name,
            "cannot repeat a position {} times", count);
  }
  const Tensor index = empty({total}, DType::int64);
  int64_t* next = raw<int64_t>(index);
  for (int64_t i = 0; i < extent; ++i) next = std::fill_n(next, counts[i], i);
  return index_select(x, *axis, index);
}

Tensor pad(const Tensor& x, const std::vector<int64_t>& amounts, long double value) {
  const Tensor filler = scalar("pad", value, x.dtype());
  if (tracing())
    return trace::add_node(Primitive::pad, {x, filler}, {.sizes = {amounts.begin(), amounts.end()}},
                           [&] { return pad(x, amounts, value); });
  Tensor out = empty(padded_shape(x, amounts), x.dtype());
  Shape kept = x.shape();
  Strided from(x), to(out);
  for (size_t i = 0; i < amounts.size(); ++i) {
    const int axis = x.rank() - 1 - static_cast<int>(i / 2);
    const int64_t cropped = std::max<int64_t>(-amounts[i], 0);
    const int64_t extent = out.shape()[axis], added = std::min(amounts[i] + cropped, extent);
    const Shape border = out.shape().with(axis, added);
    copy_block(border, x.dtype(), Strided(filler, border),
               Strided(out).from(axis, i % 2 == 0 ? 0 : extent - added));
    kept[axis] -= cropped;
    if (i % 2 == 0) from = from.from(axis, cropped), to = to.from(axis, amounts[i] + cropped);
  }
  copy_block(kept, x.dtype(), from, to);
  record("pad", out, saved(), wrt(x, [amounts](auto& g) {
           std::vector<int64_t> opposite(amounts.size());
           std::ranges::transform(amounts, opposite.begin(), std::negate());
           return pad(g, opposite);
         }));
  return out;
}

Tensor pad(const Tensor& x, const std::vector<int64_t>& amounts, PadMode mode, long double value) {
  if (mode == PadMode::constant || amounts.empty()) return pad(x, amounts, value);
  require(value == 0, "pad", "only PadMode::constant takes a value");
  const Shape shape = padded_shape(x, amounts);
  Tensor out = x;
  for (int pair = 0; 2 * pair < std::ssize(amounts); ++pair) {
    const int axis = -1 - pair;
    const int64_t before = amounts[2 * pair], extent = x.shape()[axis];
    if (pair > 0 && before == 0 && shape[axis] == extent) continue;
    require(extent > 0 || shape[axis] == 0, "pad", "axis {} of {} has nothing to pad with", axis, x.shape());
    out = index_select(out, axis, brought_inside(arange(shape[axis], DType::int64) - before, extent, mode));
  }
  return out;
}

}  // namespace xtape
