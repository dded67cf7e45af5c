#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include <xtape/arrays.hpp>
#include <xtape/parallel.hpp>

#include "ops/axes.hpp"
#include "ops/common.hpp"
#include "ops/pair.hpp"

// Sorting and searching. Each finds positions, and `gather` turns those into values with a gradient.
namespace xtape {
namespace {

template <class T>
using SortKey = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

/// An unsigned integer that is ordered as the number is, with NaN last and -0 equal to 0.
template <class T>
SortKey<T> sort_key(T number) {
  constexpr SortKey<T> every_bit = -1, top_bit = ~(every_bit >> 1);
  const auto bits = std::bit_cast<SortKey<T>>(number + 0);
  if constexpr (std::is_integral_v<T>) return bits ^ top_bit;
  return std::isnan(number) ? every_bit : bits ^ (bits & top_bit ? every_bit : top_bit);
}

template <class Key>
struct Keyed {
  Key key;
  int64_t position;
  bool operator<(const Keyed& other) const {
    return key != other.key ? key < other.key : position < other.position;
  }
};

/// Sorts by one byte of the key at a time. That never compares, so it mispredicts no branches.
template <class Key>
void radix_sort(pool::Vector<Keyed<Key>>& entries, pool::Vector<Keyed<Key>>& spare) {
  // Only the highest 32 bits that differ take part, since they tell nearly all keys apart.
  Key differences = 0;
  for (const auto& entry : entries) differences |= entry.key ^ entries[0].key;
  const int highest = std::bit_width(differences), lowest = std::max(highest - 32, 0);
  for (int shift = lowest; shift < highest; shift += 8) {
    const auto digit = [shift](const Keyed<Key>& entry) { return static_cast<uint8_t>(entry.key >> shift); };
    std::array<int64_t, 256> starts = {};
    for (const auto& entry : entries) ++starts[digit(entry)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), int64_t{0});
    for (const auto& entry : entries) spare[starts[digit(entry)]++] = entry;
    entries.swap(spare);
  }
  for (auto first = entries.begin(), last = first; lowest > 0 && first != entries.end(); first = last) {
    last = std::find_if(first + 1, entries.end(),
                        [&](const auto& entry) { return (entry.key ^ first->key) >> lowest != 0; });
    if (last - first > 1) std::sort(first, last);
  }
}

/// Puts the smallest `count` entries first, in order.
template <class Key>
void sort_front(pool::Vector<Keyed<Key>>& entries, int64_t count, pool::Vector<Keyed<Key>>& spare) {
  // A heap pays if it turns most entries away at once, and a radix pass if they outweigh its 256 counters.
  constexpr int64_t entries_for_each_in_heap = 16, least_for_radix = 64;
  if (count * entries_for_each_in_heap <= std::ssize(entries)) {
    std::partial_sort(entries.begin(), entries.begin() + count, entries.end());
  } else if (std::ssize(entries) >= least_for_radix) {
    radix_sort(entries, spare);
  } else {
    std::sort(entries.begin(), entries.end());
  }
}

/// The first `count` positions of the sorted order.
Tensor sorted_positions(const Tensor& x, const Along& along, int64_t count, bool descending) {
  if (tracing())
    return trace::add_node(Primitive::top, {x},
                           {.axis = along.axis, .sizes = {count}, .descending = descending},
                           [&] { return sorted_positions(x, along, count, descending); });
  Tensor out = empty(x.shape().with(along.axis, count), DType::int64);
  if (out.size() == 0) return out;
  const int64_t extent = along.extent, inner = along.inner;
  with_type(x.dtype(), [&]<class T>(T) {
    const SortKey<T> inversion = descending ? -1 : 0;
    const auto sort_lines = [&](int64_t begin, int64_t end) {
      pool::Vector<Keyed<SortKey<T>>> entries(extent), spare(extent);
      for (int64_t line = begin; line < end; ++line) {
        const T* const from = raw<T>(x) + line / inner * extent * inner + line % inner;
        int64_t* const to = raw<int64_t>(out) + line / inner * count * inner + line % inner;
        for (int64_t i = 0; i < extent; ++i) entries[i] = {sort_key(from[i * inner]) ^ inversion, i};
        sort_front(entries, count, spare);
        for (int64_t i = 0; i < count; ++i) to[i * inner] = entries[i].position;
      }
    };
    parallel_for(along.outer * inner, sort_lines, {.nanoseconds_each = cost::sorted_element * extent});
  });
  return out;
}

Sorted with_values(const Tensor& x, int64_t axis, const Tensor& indices) {
  return {gather(x, axis, indices), indices};
}

/// How many elements of an ascending row go before `value`. Each step moves without a branch.
template <class T>
int64_t insertion_point(const T* row, int64_t length, T value, bool right) {
  if (std::isnan(value))
    return right ? length : insertion_point(row, length, std::numeric_limits<T>::infinity(), true);
  const auto goes_before = [=](T element) { return right ? element <= value : element < value; };
  int64_t first = 0;
  for (; length > 1; length -= length / 2) first += length / 2 * goes_before(row[first + length / 2 - 1]);
  return first + (length == 1 && goes_before(row[first]));
}

}  // namespace

Tensor argsort(const Tensor& x, int64_t axis, bool descending) {
  const Along along("argsort", x.shape(), axis);
  return sorted_positions(x, along, along.extent, descending);
}

Sorted sort(const Tensor& x, int64_t axis, bool descending) {
  return with_values(x, axis, argsort(x, resolve_axis("sort", axis, x.shape()), descending));
}

Sorted topk(const Tensor& x, int64_t k, int64_t axis, bool largest) {
  const Along along("topk", x.shape(), axis);
  require(k >= 0 && k <= along.extent, "topk", "cannot take {} from axis {} of {}", k, axis, x.shape());
  return with_values(x, axis, sorted_positions(x, along, k, largest));
}

Tensor argmin(const Tensor& x, const Axes& axes, bool keepdims) {
  ReducedAxes("argmin", x, axes, keepdims).require_elements(x);
  // The least int64 has no negative, but -1 - x reverses them all.
  return argmax((x.dtype() == DType::int64 ? -1 : 0) - detach(x), axes, keepdims);
}

Tensor searchsorted(const Tensor& sorted, const Operand& given_values, bool right) {
  const Pair pair("searchsorted", sorted, given_values);
  const Tensor& values = pair.b;
  require(sorted.rank() == 1 || (sorted.rank() > 1 && values.rank() == sorted.rank() &&
                                 all_but_last(values.shape()) == all_but_last(sorted.shape())),
          pair.name, "expected a sorted vector, or sorted rows [..., n] and values [..., m]; got {} and {}",
          sorted.shape(), values.shape());
  if (tracing()) {
    const Tensor row = sorted.rank() == 1 ? sorted : unsqueeze(sorted, -2), value = unsqueeze(values, -1);
    return sum((1 - (right ? row > value : row >= value)).to(DType::int64), -1);
  }
  Tensor out = empty(values.shape(), DType::int64);
  const int64_t length = sorted.shape().back(),
                per_row = sorted.rank() == 1 ? values.size() : values.shape().back();
  with_type(values.dtype(), [&]<class T>(T) {
    share_each(out.size(), cost::binary_search * out.size(), [&](int64_t i) {
      raw<int64_t>(out)[i] =
          insertion_point(row_at<T>(sorted, i / per_row), length, raw<T>(values)[i], right);
    });
  });
  return out;
}

Tensor quantile(const Tensor& x, const Operand& q, const Axes& axes, bool keepdims) {
  require_float("quantile", x);
  const ReducedAxes reduced("quantile", x, axes, keepdims);
  reduced.require_elements(x);
  // In float64, since float32 cannot tell the ranks of a long row apart.
  const Tensor share =
      q.tensor() ? q.tensor()->to(DType::float64) : scalar("quantile", q.number(), DType::float64);
  require(share.rank() <= 1 && all((share >= 0) * (share <= 1)).item() == 1, "quantile",
          "q must be a number or a vector of numbers from 0 to 1; its shape is {}", share.shape());
  const Tensor rows = reduced.as_rows(x), order = argsort(rows);
  const auto at = [&](const Tensor& rank) {
    return gather(rows, 1, gather(order, 1, rank.to(DType::int64)));
  };
  // A NaN is sorted last, and is every quantile of its row.
  const int64_t last = reduced.count - 1;
  const Tensor rank =
      where(isnan(at(full({rows.shape()[0], 1}, last, DType::int64))), last, flatten(share) * last);
  const Tensor below = floor(detach(rank)), low = at(below), high = at(ceil(detach(rank)));
  const Tensor weight = (rank - below).to(x.dtype());
  // The first form is exact between equal neighbours, and the second beside an infinite one.
  const Tensor gap = high - low, finite = isfinite(gap);
  const Tensor between =
      where(finite, low + weight * where(finite, gap, 0), chain(low, 1 - weight) + chain(high, weight));
  return reshape(transpose(between), joined(share.shape(), reduced.result));
}

}  // namespace xtape
