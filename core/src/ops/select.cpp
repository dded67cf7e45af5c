#include <atomic>

#include "loops/parallel.hpp"
#include "loops/strided.hpp"
#include "primitives.hpp"

// Operations that pick some of a tensor's elements. Taking them out and adding them back are each other's
// gradient, so a selection is one function, `move`, that can go either way.
namespace xtape {
namespace {

enum class Direction { take, add_back };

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

/// Sees the whole as [outer, extent, inner] and the part as [outer, picks, inner].
struct Indexed {
  int64_t outer, extent, picks, inner;
  bool index_per_element;

  void move(Direction direction, const Tensor& whole, const Tensor& part, const Tensor& index) const {
    with_type(part.dtype(), [&]<class T>(T) {
      T *const all = raw<T>(whole), *const some = raw<T>(part);
      const int64_t* const positions = raw<int64_t>(index);
      const double nanoseconds = outer * picks * (2 + inner * (index_per_element ? 1 : 0.15));
      if (direction == Direction::take) {
        parallel_for(outer * picks, nanoseconds, [&](int64_t begin, int64_t end) {
          visit(begin, end, 0, inner, all, some, positions, [](const T& from, T& to) { to = from; });
        });
      } else {
        // Two picks may name one element, so threads divide what cannot collide: outer blocks, else columns.
        const auto add = [](T& to, const T& from) { to += from; };
        parallel_for(outer > 1 ? outer : inner / 64 + 1, nanoseconds, [&](int64_t begin, int64_t end) {
          if (outer > 1) return visit(begin * picks, end * picks, 0, inner, all, some, positions, add);
          visit(0, outer * picks, begin * 64, std::min(end * 64, inner), all, some, positions, add);
        });
      }
    });
  }

  /// Pairs the part's rows `begin` to `end`, in columns `left` to `right`, with their places in the whole.
  template <class T, class Pair>
  void visit(int64_t begin, int64_t end, int64_t left, int64_t right, T* all, T* some,
             const int64_t* positions, Pair pair) const {
    const int64_t width = inner;
    for (int64_t row = begin; row < end;) {
      const int64_t block = row / picks, last = std::min(end, (block + 1) * picks);
      T* const source = all + block * extent * width;
      const int64_t first_pick = index_per_element ? 0 : block * picks;
      if (width == 1 && left < right) {
        for (; row < last; ++row) pair(source[positions[row - first_pick]], some[row]);
      }
      for (; row < last; ++row) {
        if (index_per_element) {
          for (int64_t j = left; j < right; ++j)
            pair(source[positions[row * width + j] * width + j], some[row * width + j]);
        } else {
          T* const picked = source + positions[row - first_pick] * width;
          for (int64_t j = left; j < right; ++j) pair(picked[j], some[row * width + j]);
        }
      }
    }
  }
};

template <class Selection>
Tensor add_back(const char* name, Selection selection, const Tensor& part, const Tensor& index,
                const Shape& shape);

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
        gradients.give(0, add_back(name, selection, g, index, whole));
      });
  return out;
}

template <class Selection>
Tensor add_back(const char* name, Selection selection, const Tensor& part, const Tensor& index,
                const Shape& shape) {
  Tensor out = zeros(shape, part.dtype());
  selection.move(Direction::add_back, out, part, index);
  record(name, out, saved(index), wrt(part, [name, selection, own = part.shape()](auto& g, auto& index) {
           return take(name, selection, g, index, own);
         }));
  return out;
}

Tensor take_rows(const char* name, const char* noun, const Tensor& x, int axis, const Tensor& index) {
  const Shape& whole = x.shape();
  require_indices(name, index, whole[axis], noun);
  Shape shape(whole.begin(), whole.begin() + axis);
  for (int64_t extent : index.shape()) shape.push_back(extent);
  for (int later = axis + 1; later < x.rank(); ++later) shape.push_back(whole[later]);
  const Indexed selection{extent_between(whole, 0, axis), whole[axis], index.size(),
                          extent_between(whole, axis + 1, x.rank()), false};
  return take(name, selection, x, index, shape);
}

}  // namespace

void require_indices(const char* operation, const Tensor& index, int64_t count, const char* noun) {
  require(index.dtype() == DType::int64, operation, "each {} must be int64, got {}", noun, index.dtype());
  const int64_t* const all = raw<int64_t>(index);
  const auto is_outside = [count](uint64_t i) { return i >= static_cast<uint64_t>(count); };
  std::atomic<bool> any_outside = false;
  parallel_runs(index.size(), 0.4, [&](int64_t first, int64_t run) {
    if (std::any_of(all + first, all + first + run, is_outside)) any_outside = true;
  });
  if (!any_outside) return;
  fail(ErrorCode::constraint, operation, "{} {} is outside the range [0, {})", noun,
       *std::find_if(all, all + index.size(), is_outside), count);
}

Tensor slice(const Tensor& x, int64_t given_axis, int64_t start, int64_t stop) {
  const int axis = resolve_axis("slice", given_axis, x.shape());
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

Tensor embedding(const Tensor& ids, const Tensor& weight) {
  require(weight.rank() == 2, "embedding", "the weight must be [vocabulary, width], got {}", weight.shape());
  return take_rows("embedding", "token id", weight, 0, ids);
}

Tensor gather(const Tensor& x, int64_t given_axis, const Tensor& index) {
  const int axis = resolve_axis("gather", given_axis, x.shape());
  const Shape& shape = index.shape();
  Tensor source = x;
  for (int other = 0; other < x.rank(); ++other) {
    require(index.rank() == x.rank() && (other == axis || shape[other] <= x.shape()[other]), "gather",
            "the index {} must have the rank of the input {}, and be no longer on any axis but {}", shape,
            x.shape(), axis);
    if (other != axis && shape[other] < x.shape()[other]) source = slice(source, other, 0, shape[other]);
  }
  require_indices("gather", index, x.shape()[axis], "index");
  const Indexed selection{extent_between(shape, 0, axis), x.shape()[axis], shape[axis],
                          extent_between(shape, axis + 1, x.rank()), true};
  return take("gather", selection, source, index, shape);
}

}  // namespace xtape
