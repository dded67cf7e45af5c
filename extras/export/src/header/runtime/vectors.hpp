#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

// The numbers that an exported header computes with. It carries this text, so this is plain C++17. With g++
// and clang, V is a SIMD vector; for a lone element, and with other compilers, it is that element.
namespace xtape::runtime {

using Index = std::ptrdiff_t;

#if defined(__GNUC__) && defined(__AVX512F__)
inline constexpr Index register_bytes = 64;
#elif defined(__GNUC__) && defined(__AVX2__)
inline constexpr Index register_bytes = 32;
#elif defined(__GNUC__) && (defined(__SSE2__) || defined(__aarch64__))
inline constexpr Index register_bytes = 16;
#else
inline constexpr Index register_bytes = 0;
#endif

/// The most elements of a run of `count` that one register takes.
template <class T>
constexpr Index lanes_for(Index count) {
  Index lanes = 1;
  while (2 * lanes <= count && 2 * lanes * Index{sizeof(T)} <= register_bytes) lanes *= 2;
  return lanes;
}

template <class T, Index Lanes>
struct VectorOf {
#ifdef __GNUC__
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));  // NOLINT(modernize-use-using)
#endif
};
template <class T>
struct VectorOf<T, 1> {
  using Type = T;
};
template <class T, Index Count>
using Vector = typename VectorOf<T, lanes_for<T>(Count)>::Type;

template <class V>
auto lane(V x, [[maybe_unused]] Index i) {
  if constexpr (std::is_arithmetic_v<V>) {
    return x;
  } else {
    return x[i];
  }
}
template <class V>
using Element = decltype(lane(V(), 0));
template <class V>
inline constexpr Index lanes = Index{sizeof(V)} / Index{sizeof(Element<V>)};

/// The vector whose lane i is `element(i)`.
template <class V, class Function>
[[gnu::always_inline]] inline V from_lanes(Function element) {
  if constexpr (lanes<V> == 1) {
    return static_cast<V>(element(0));
  } else {
    V x = {};
#pragma GCC unroll 16
    for (Index i = 0; i < lanes<V>; ++i) x[i] = static_cast<Element<V>>(element(i));
    return x;
  }
}

/// Applies a function of numbers to vectors.
template <class Function, class V, class... More>
V by_lane(Function function, V x, More... more) {
  return from_lanes<V>([&](Index i) { return function(lane(x, i), lane(more, i)...); });
}

template <class V, class T>
[[gnu::always_inline]] inline V all(T number) {
  return static_cast<Element<V>>(number) - V();
}

/// Elements that are `Stride` apart, converted if they are of another type.
template <class V, Index Stride, class T>
[[gnu::always_inline]] inline V load(const T* first) {
  if constexpr (Stride == 0) {
    return all<V>(*first);
  } else if constexpr (Stride == 1 && std::is_same_v<T, Element<V>>) {
    V x;
    std::memcpy(&x, first, sizeof x);
    return x;
  } else {
    return from_lanes<V>([&](Index i) { return first[i * Stride]; });
  }
}

template <Index Stride, class T, class V>
[[gnu::always_inline]] inline void store(T* first, V x) {
  if constexpr (Stride == 1) {
    std::memcpy(first, &x, sizeof x);
  } else {
    for (Index i = 0; i < lanes<V>; ++i) first[i * Stride] = lane(x, i);
  }
}

/// Where the vector that is due at `i` starts. The last of a run may overlap the one before it.
template <class V, Index Count>
constexpr Index start(Index i) {
  return Count % lanes<V> == 0 ? i : std::min(i, Count - lanes<V>);
}

/// `x` with `neutral` in the lanes of that overlap, so that a reduction counts them once.
template <class V, Index Count>
[[gnu::always_inline]] inline V unseen(V x, Index i, V neutral) {
  if constexpr (Count % lanes<V> == 0) return x;
  return from_lanes<V>([](Index each) { return each; }) < all<V>(i - start<V, Count>(i)) ? neutral : x;
}

/// Reduces the lanes to one number, half against half.
template <class V, class Combine>
[[gnu::always_inline]] inline Element<V> across(V x, Combine combine) {
  if constexpr (lanes<V> == 1) {
    return x;
  } else {
    Vector<Element<V>, lanes<V> / 2> halves[2];
    std::memcpy(halves, &x, sizeof x);
    return across(combine(halves[0], halves[1]), combine);
  }
}

}  // namespace xtape::runtime
