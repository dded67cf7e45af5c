#include <atomic>

#include "common.hpp"

// Operations that pick some of a tensor's elements. Taking them out and adding them back are each other's
// gradient, so a selection is one function, `move`, that can go either way.
namespace xtape {
namespace {

enum class Direction { take, add_back };

void require_integers(const char* operation, const Tensor& index, const char* noun) {
  require(index.dtype() == DType::int64, operation, "each {} must be int64, got {}", noun, index.dtype());
}

struct Range {
  int axis;
  int64_t start;

  void move(Direction direction, const Tensor& whole, const Tensor& part, const Tensor&) const {
    const Strided walks[] = {Strided(whole).from(axis, start), Strided(part)};
    if (direction == Direction::take)
      return zip(kernels::Zip::copy, part.dtype(), part.shape(), walks[1], {walks, 1});
    zip(kernels::Zip::add, part.dtype(), part.shape(), walks[0], walks);
  }
};

// The next two see the whole as [outer, extent, inner] and the part as [outer, picks, inner]. Two picks may
// name one element, so on the way back threads divide the whole among them, not the picks.

/// The index is [picks].
struct PickedRows {
  int64_t outer, extent, picks, inner;

  void move(Direction direction, const Tensor& whole, const Tensor& part, const Tensor& index) const {
    const bool take = direction == Direction::take;
    const int64_t rows = take ? picks : extent, *const positions = raw<int64_t>(index);
    // Threads that share a block each read all its picks, which short rows do not repay.
    const bool divisible = take || outer > 1 || inner >= 16;
    with_type(part.dtype(), [&]<class T>(T) {
      const double nanoseconds = divisible ? cost::picked_rows.of<T>(part.size(), outer * picks) : 0;
      share_sparingly(outer * rows, nanoseconds, [&](int64_t begin, int64_t end) {
        for (int64_t block = begin / rows; block * rows < end; ++block) {
          const int64_t first = std::max<int64_t>(begin - block * rows, 0);
          const int64_t last = std::min(end - block * rows, rows);
          T* const all = raw<T>(whole) + block * extent * inner;
          T* const some = raw<T>(part) + block * picks * inner;
          if (take) {
            loops<T>().take_rows({last - first, inner, positions + first}, all, some + first * inner);
          } else {
            loops<T>().add_rows({picks, inner, positions}, some, first, last, all);
          }
        }
      });
    });
  }
};

/// The index has the part's shape, and is checked on the way: a pass of its own would add half as much again.
struct PickedElements {
  const char* name;
  int64_t outer, extent, picks, inner;

  void move(Direction direction, const Tensor& whole, const Tensor& part, const Tensor& index) const {
    std::atomic<bool> any_outside = false;
    with_type(part.dtype(), [&]<class T>(T) {
      const auto run = [&](int64_t begin, int64_t end, int64_t left, int64_t right, auto pair) {
        if (!visit(begin, end, left, right, raw<T>(whole), raw<T>(part), raw<int64_t>(index), pair))
          any_outside = true;
      };
      const auto copy = [](const T& from, T& to) { to = from; };
      const auto add = [](T& to, const T& from) { to += from; };
      const double nanoseconds = cost::picked_element * part.size();
      if (direction == Direction::take) {
        share_ranges(outer * picks, nanoseconds,
                     [&](int64_t begin, int64_t end) { run(begin, end, 0, inner, copy); });
      } else if (outer > 1) {
        share_ranges(outer, nanoseconds,
                     [&](int64_t begin, int64_t end) { run(begin * picks, end * picks, 0, inner, add); });
      } else {
        constexpr int64_t columns = 64;  // so that threads seldom write to one cache line
        share_sparingly(divide_up(inner, columns), nanoseconds, [&](int64_t begin, int64_t end) {
          run(0, outer * picks, begin * columns, std::min(end * columns, inner), add);
        });
      }
    });
    if (any_outside) require_indices(name, index, extent, "index");
  }

  /// Pairs the part's rows `begin` to `end`, in columns `left` to `right`, with their places in the whole.
  /// Returns whether each had one.
  template <class T, class Pair>
  bool visit(int64_t begin, int64_t end, int64_t left, int64_t right, T* all, T* some,
             const int64_t* positions, Pair pair) const {
    const int64_t width = inner;
    const uint64_t limit = extent;
    bool all_inside = true;
    for (int64_t row = begin; row < end;) {
      const int64_t block = row / picks, last = std::min(end, (block + 1) * picks);
      T* const source = all + block * extent * width;
      const auto move_one = [&](int64_t i, int64_t column) {
        const bool inside = static_cast<uint64_t>(positions[i]) < limit;
        if (inside) pair(source[positions[i] * width + column], some[i]);
        all_inside &= inside;
      };
      for (; width == 1 && row < last; ++row) move_one(row, 0);
      for (; row < last; ++row) {
        for (int64_t j = left; j < right; ++j) move_one(row * width + j, j);
      }
    }
    return all_inside;
  }
};

/// Adds `part` in place to `base`, which must be a new tensor that nothing else uses.
template <class Selection>
Tensor add_back(const char* name, Selection selection, const Tensor& part, const Tensor& index,
                const Tensor& base);

template <class Selection>
Tensor take(const char* name, Selection selection, const Tensor& x, const Tensor& index, const Shape& shape) {
  Tensor out = empty(shape, x.dtype());
  selection.move(Direction::take, x, out, index);
  record_jointly(
      name, out, saved(index), inputs(x),
      [name, selection, whole = x.shape()](const Tensor& g, Gradients& gradients, const Tensor& index) {
        // In place, many small selections from one tensor cost no more than one pass over it.
        const Tensor sum = gradients.running_sum(0);
        if (sum.defined()) return selection.move(Direction::add_back, sum, g, index);
        gradients.give(0, add_back(name, selection, g, index, zeros(whole, g.dtype())));
      });
  return out;
}

template <class Selection>
Tensor add_back(const char* name, Selection selection, const Tensor& part, const Tensor& index,
                const Tensor& base) {
  Tensor out = detach(base);
  selection.move(Direction::add_back, out, part, index);
  record(name, out, saved(index), wrt(base, [](auto& g, auto&) { return g; }),
         wrt(part, [name, selection, own = part.shape()](auto& g, auto& index) {
           return take(name, selection, g, index, own);
         }));
  return out;
}

PickedRows picked_rows(const char* name, const char* noun, const Shape& whole, int axis,
                       const Tensor& index) {
  require_indices(name, index, whole[axis], noun);
  return {extent_between(whole, 0, axis), whole[axis], index.size(),
          extent_between(whole, axis + 1, whole.size())};
}

/// `whole` with the axes of `index` in place of one of its own.
Shape shape_of_rows(const Shape& whole, int axis, const Tensor& index) {
  const Shape before(whole.begin(), whole.begin() + axis), after(whole.begin() + axis + 1, whole.end());
  return joined(joined(before, index.shape()), after);
}

Tensor take_rows(const char* name, const char* noun, const Tensor& x, int axis, const Tensor& index) {
  if (tracing())
    return trace::add_node(Primitive::index_select, {x, index}, {.axis = axis},
                           [&] { return take_rows(name, noun, x, axis, index); });
  return take(name, picked_rows(name, noun, x.shape(), axis, index), x, index,
              shape_of_rows(x.shape(), axis, index));
}

PickedElements picked_elements(const char* name, const Shape& whole, int axis, const Tensor& index) {
  const Shape& shape = index.shape();
  for (int other = 0; other < whole.size(); ++other) {
    require(index.rank() == whole.size() && (other == axis || shape[other] <= whole[other]), name,
            "the index {} must have the rank of the input {}, and be no longer on any axis but {}", shape,
            whole, axis);
  }
  require_integers(name, index, "index");
  return {name, extent_between(shape, 0, axis), whole[axis], shape[axis],
          extent_between(shape, axis + 1, shape.size())};
}

/// The part of `x` that starts at its first element and has the given shape.
Tensor corner(Tensor x, const Shape& shape) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis] < x.shape()[axis] || tracing()) x = slice(x, axis, 0, shape[axis]);
  }
  return x;
}

}  // namespace

void require_indices(const char* operation, const Tensor& index, int64_t count, const char* noun) {
  require_integers(operation, index, noun);
  if (trace::follows(index)) return;
  const int64_t* const all = raw<int64_t>(index);
  // The top bit is set outside the range. With no comparison and no early exit, the loop is vectorised.
  const auto outside = [last = static_cast<uint64_t>(count - 1)](uint64_t i) { return i | (last - i); };
  std::atomic<bool> any_outside = false;
  share_runs(index.size(), cost::index_check, [&](int64_t first, int64_t run) {
    uint64_t bits = 0;
    for (const int64_t i : std::span(all + first, run)) bits |= outside(i);
    if (bits >> 63) any_outside = true;
  });
  if (!any_outside) return;
  fail(ErrorCode::constraint, operation, "{} {} is outside the range [0, {})", noun,
       *std::find_if(all, all + index.size(), [&](int64_t i) { return outside(i) >> 63; }), count);
}

Tensor slice(const Tensor& x, int64_t given_axis, int64_t start, int64_t stop) {
  const int axis = resolve_axis("slice", given_axis, x.shape());
  if (tracing())
    return trace::add_node(Primitive::slice, {x}, {.axis = axis, .sizes = {start, stop}},
                           [&] { return slice(x, axis, start, stop); });
  const int64_t extent = x.shape()[axis];
  const auto within = [&](int64_t i) { return std::clamp<int64_t>(i < 0 ? i + extent : i, 0, extent); };
  const int64_t count = std::max<int64_t>(within(stop) - within(start), 0);
  return take("slice", Range{axis, within(start)}, x, {}, x.shape().with(axis, count));
}

std::vector<Tensor> chunk(const Tensor& x, int64_t count, int64_t axis) {
  require(count > 0, "chunk", "expected at least one chunk, got {}", count);
  const int64_t extent = x.shape()[resolve_axis("chunk", axis, x.shape())];
  const int64_t size = extent == 0 ? 0 : (extent - 1) / count + 1;
  std::vector<Tensor> chunks(size == 0 ? count : divide_up(extent, size));
  for (int64_t i = 0; i < std::ssize(chunks); ++i) chunks[i] = slice(x, axis, i * size, (i + 1) * size);
  return chunks;
}

Tensor index_select(const Tensor& x, int64_t axis, const Tensor& index) {
  return take_rows("index_select", "index", x, resolve_axis("index_select", axis, x.shape()), index);
}

Tensor embedding(const Tensor& ids, const Tensor& weight, const EmbeddingOptions& options) {
  require(weight.rank() == 2, "embedding", "the weight must be [vocabulary, width], got {}", weight.shape());
  Tensor out = take_rows("embedding", "token id", options.sparse ? detach(weight) : weight, 0, ids);
  if (!options.sparse) return out;
  record_jointly("embedding", out, saved(ids), inputs(weight), [](auto& g, auto& gradients, auto& ids) {
    gradients.give_rows(0, reshape(ids, {ids.size()}), reshape(g, {ids.size(), g.shape().back()}));
  });
  return out;
}

Tensor gather(const Tensor& x, int64_t given_axis, const Tensor& index) {
  const int axis = resolve_axis("gather", given_axis, x.shape());
  const PickedElements selection = picked_elements("gather", x.shape(), axis, index);
  const Tensor reached = corner(x, index.shape().with(axis, selection.extent));
  if (tracing())
    return trace::add_node(Primitive::gather, {reached, index}, {.axis = axis},
                           [&] { return gather(reached, axis, index); });
  return take("gather", selection, reached, index, index.shape());
}

Tensor index_add(const Tensor& x, int64_t given_axis, const Tensor& index, const Tensor& source) {
  const int axis = resolve_axis("index_add", given_axis, x.shape());
  require_same_dtype("index_add", x, source);
  const Shape expected = shape_of_rows(x.shape(), axis, index);
  require(source.shape() == expected, "index_add",
          "for the input {} and the index {} on axis {}, the source must be {}, but it is {}", x.shape(),
          index.shape(), axis, expected, source.shape());
  if (tracing()) {
    const Shape rows = x.shape().with(axis, index.size());
    Tensor places = flatten(index);
    while (places.rank() < x.rank() - axis) places = unsqueeze(places, -1);
    return scatter_add(x, axis, broadcast_to(places, rows), reshape(source, rows));
  }
  return add_back("index_add", picked_rows("index_add", "index", x.shape(), axis, index), source, index,
                  x.clone());
}

Tensor scatter_add(const Tensor& x, int64_t given_axis, const Tensor& index, const Tensor& source) {
  constexpr const char* name = "scatter_add";
  const int axis = resolve_axis(name, given_axis, x.shape());
  require_same_dtype(name, x, source);
  const PickedElements selection = picked_elements(name, x.shape(), axis, index);
  require(source.rank() == x.rank() && std::ranges::equal(index.shape(), source.shape(), std::less_equal()),
          name, "the source {} must have the rank of the index {}, and be no shorter on any axis",
          source.shape(), index.shape());
  const Tensor part = corner(source, index.shape());
  if (tracing())
    return trace::add_node(Primitive::scatter_add, {x, index, part}, {.axis = axis},
                           [&] { return scatter_add(x, axis, index, part); });
  const Shape reached = index.shape().with(axis, selection.extent);
  Tensor out = add_back(name, selection, part, index, reached == x.shape() ? x.clone() : corner(x, reached));
  // Put back what the index is too short to reach.
  for (int other = 0; other < x.rank(); ++other) {
    if (reached[other] == x.shape()[other]) continue;
    const Tensor wider = corner(x, out.shape().with(other, x.shape()[other]));
    out = concat({out, slice(wider, other, reached[other], x.shape()[other])}, other);
  }
  return out;
}

}  // namespace xtape
