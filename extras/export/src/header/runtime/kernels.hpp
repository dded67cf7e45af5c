#pragma once

#include "functions.hpp"

// The loops of an exported header that do more than apply a function. All their sizes are known in advance.
namespace xtape::runtime {

/// c [Rows, Columns] = a [Rows, Depth] · b [Depth, Columns]. For a convolution, a row of `a` goes on at each
/// of Down · Across taps, and b has Depth rows for each. The other arguments are strides.
template <Index Rows, Index Columns, Index Depth, Index ARow, Index AColumn, Index BRow, Index CRow,
          Index Down = 1, Index Across = 1, Index ADown = 0, Index AAcross = 0>
struct Product {
  /// Height rows of Width vectors, whose sums stay in registers.
  template <Index Height, Index Width, class T>
  [[gnu::always_inline]] static void tile(const T* a, const T* b, T* c, Index first_vector) {
    using V = Vector<T, Columns>;
    // It takes about eight sums to keep the processor busy, so a smaller tile has several for each element.
    constexpr Index wanted = Height * Width < 3 ? 4 : Height * Width < 5 ? 2 : 1;
    constexpr Index parts = Depth % wanted == 0 ? wanted : 1;
    const auto column = [&](Index j) { return start<V, Columns>((first_vector + j) * lanes<V>); };
    V sums[parts][Height][Width] = {};
    for (Index tap = 0; tap < Down * Across; ++tap) {
      const T* const run = a + tap / Across * ADown + tap % Across * AAcross;
      for (Index k = 0; k < Depth; k += parts, b += parts * BRow) {
#pragma GCC unroll 48
        for (Index n = 0; n < parts * Height * Width; ++n) {
          const Index part = n / Width / Height, i = n / Width % Height, j = n % Width;
          sums[part][i][j] += run[i * ARow + (k + part) * AColumn] * load<V, 1>(b + part * BRow + column(j));
        }
      }
    }
#pragma GCC unroll 48
    for (Index n = 0; n < Height * Width; ++n) {
      const Index i = n / Width, j = n % Width;
#pragma GCC unroll 4
      for (Index part = 1; part < parts; ++part) sums[0][i][j] += sums[part][i][j];
      store<1>(c + i * CRow + column(j), sums[0][i][j]);
    }
  }

  template <Index Height, Index Width, class T>
  [[gnu::always_inline]] static void strip(const T* a, const T* b, T* c, Index first_vector) {
    constexpr Index whole = Rows / Height * Height;
    for (Index i = 0; i < whole; i += Height)
      tile<Height, Width>(a + i * ARow, b, c + i * CRow, first_vector);
    if constexpr (whole < Rows)
      tile<Rows - whole, Width>(a + whole * ARow, b, c + whole * CRow, first_vector);
  }

  template <class T>
  [[gnu::noinline]] static void run(const T* a, const T* b, T* c) {
    // Twelve sums and what they are made from fill sixteen registers.
    constexpr Index vectors = (Columns - 1) / lanes_for<T>(Columns) + 1, most_sums = 12;
    constexpr Index width = std::min<Index>(vectors, Rows == 1 ? 8 : Rows < 4 ? 4 : 2);
    constexpr Index strips = (Rows - 1) / (most_sums / width) + 1, height = (Rows - 1) / strips + 1;
    constexpr Index whole = vectors / width * width;
    for (Index j = 0; j < whole; j += width) strip<height, width>(a, b, c, j);
    if constexpr (whole < vectors) strip<height, vectors - whole>(a, b, c, whole);
  }
};

/// One sequence through a GRU, which has three gates, or an LSTM. `inputs` has each position's share of the
/// gates, and `weights` is transposed. The states go from the first to the last in place.
template <Index Gates, Index Hidden, Index Length, bool Reversed, class T>
void recur(const T* inputs, const T* weights, const T* bias, Index length, T* hidden, T* cell, T* outputs) {
  using V = Vector<T, Hidden>;
  length = std::clamp<Index>(length, 0, Length);
  std::fill(outputs + length * Hidden, outputs + Length * Hidden, T());
  for (Index step = 0; step < length; ++step) {
    const Index t = Reversed ? length - 1 - step : step;
    T recalled[Gates * Hidden], next_cell[Hidden], *const next = outputs + t * Hidden;
    Product<1, Gates * Hidden, Hidden, 0, 1, Gates * Hidden, 0>::run(hidden, weights, recalled);
    for (Index due = 0; due < Hidden; due += lanes<V>) {
      const Index i = start<V, Hidden>(due);
      const auto part = [i](const T* gates, Index gate) { return load<V, 1>(gates + gate * Hidden + i); };
      const auto from_x = [&](Index gate) { return part(inputs + t * Gates * Hidden, gate); };
      const auto from_state = [&](Index gate) { return part(recalled, gate) + part(bias, gate); };
      const V first = sigmoid(from_x(0) + from_state(0)), second = sigmoid(from_x(1) + from_state(1));
      if constexpr (Gates == 3) {
        const V candidate = tanh(from_x(2) + first * from_state(2));
        store<1>(next + i, candidate + second * (part(hidden, 0) - candidate));
      } else {
        const V kept = second * part(cell, 0) + first * tanh(from_x(2) + from_state(2));
        store<1>(next_cell + i, kept);
        store<1>(next + i, sigmoid(from_x(3) + from_state(3)) * tanh(kept));
      }
    }
    std::copy_n(next, Hidden, hidden);
    if constexpr (Gates == 4) std::copy_n(next_cell, Hidden, cell);
  }
}

// The next four work along an axis of Extent elements that are Stride apart.

/// Copies the Count elements at `index`. An index out of range gives NaN.
template <Index Extent, Index Stride, Index Count, class T>
void take(T* out, const T* x, std::int64_t index) {
  if (index >= 0 && index < Extent) {
    std::memcpy(out, x + index * Stride, Count * sizeof(T));
  } else {
    std::fill_n(out, Count, std::numeric_limits<T>::quiet_NaN());
  }
}

template <Index Extent, Index Stride, class T>
void add_at(T* out, std::int64_t index, T x) {
  if (index >= 0 && index < Extent) out[index * Stride] += x;
}

template <Index Extent, Index Stride, class T>
void running_sum(T* out, const T* x) {
  std::conditional_t<std::is_integral_v<T>, T, double> total = 0;
  for (Index i = 0; i < Extent; ++i) out[i * Stride] = static_cast<T>(total += x[i * Stride]);
}

/// The first Count positions of the sorted order, in which NaN is largest. `order` is room for Extent.
template <Index Extent, Index Stride, Index Count, bool Descending, class T>
void top(std::int64_t* out, const T* x, std::int64_t* order) {
  const auto is_below = [x](Index i, Index j) {
    const T a = x[i * Stride], b = x[j * Stride];
    return a < b || (b != b && a == a);
  };
  for (Index i = 0; i < Extent; ++i) order[i] = i;
  std::partial_sort(order, order + Count, order + Extent, [&](Index i, Index j) {
    return is_below(i, j) ? !Descending : is_below(j, i) ? Descending : i < j;
  });
  for (Index i = 0; i < Count; ++i) out[i * Stride] = order[i];
}

}  // namespace xtape::runtime
