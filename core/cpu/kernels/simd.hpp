#pragma once

#include <limits>
#include <utility>
#include <xsimd/xsimd.hpp>

#include "table.hpp"

// The kernels' number type, and the one place that knows about registers.
namespace xtape::kernels::XTAPE_SET {
namespace {

template <class T>
using Batch = xsimd::batch<T>;
template <class T>
using Register = typename Batch<T>::register_type;
template <class T>
constexpr int lanes = Batch<T>::size;

constexpr int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

/// N registers that act as one number. A long formula waits on each step's latency; with N > 1 the
/// processor has other work to do meanwhile.
template <class T, int N = 1>
struct Vec {
  Batch<T> part[N];

  Vec() = default;
  Vec(double x) : Vec(copies_of(static_cast<T>(x))) {}
  /// Keeps every bit, which a way through double might not.
  static Vec copies_of(T x) {
    Vec out;
    for (Batch<T>& each : out.part) each = Batch<T>(x);
    return out;
  }
  template <class Function, class... Vecs>
  static Vec apply(Function function, const Vecs&... x) {
    Vec out;
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) out.part[i] = function(x.part[i]...);
    return out;
  }

  friend Vec operator+(Vec a, Vec b) {
    return apply([](auto x, auto y) { return x + y; }, a, b);
  }
  friend Vec operator-(Vec a, Vec b) {
    return apply([](auto x, auto y) { return x - y; }, a, b);
  }
  friend Vec operator*(Vec a, Vec b) {
    return apply([](auto x, auto y) { return x * y; }, a, b);
  }
  /// Not xsimd's, which on NEON is an estimate.
  friend Vec operator/(Vec a, Vec b) {
    return apply([](Register<T> x, Register<T> y) { return x / y; }, a, b);
  }
  friend Vec operator-(Vec a) {
    return apply([](Register<T> x) { return -x; }, a);
  }

  /// Left unevaluated until `where`, so that the compiler can see a minimum or a maximum.
  struct Less {
    Vec a, b;
  };
  friend Less less(Vec a, Vec b) { return {a, b}; }
  friend Vec where(const Less& condition, Vec yes, Vec no) {
    using R = Register<T>;
    return apply([](R a, R b, R x, R y) { return a < b ? x : y; }, condition.a, condition.b, yes, no);
  }
  /// Keeps a NaN in `a`.
  friend Vec larger(Vec a, Vec b) { return where(less(a, b), b, a); }
  /// Keeps a NaN.
  friend Vec bounded(Vec x, double low, double high) {
    const Vec top = unknown(high);
    return larger(where(less(top, x), top, x), unknown(low));
  }

 private:
  /// With a constant that it can see, g++ compares and blends where one maximum would do.
  static Vec unknown(T x) {
    __asm__("" : "+r"(x));
    return x;
  }
};

/// Loads and stores N whole registers.
template <class T, int N>
struct Whole {
  using V = Vec<T, N>;
  V load(const T* from) const {
    V v;
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) v.part[i] = Batch<T>::load_unaligned(from + i * lanes<T>);
    return v;
  }
  void store(T* to, const V& v) const {
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) v.part[i].store_unaligned(to + i * lanes<T>);
  }
  V pad(const V& v, double) const { return v; }
};

/// 0, 1, 2, ...
template <class T, int N = 1>
Vec<T, N> lane_numbers() {
  T numbers[N * lanes<T>];
  for (int i = 0; i < N * lanes<T>; ++i) numbers[i] = i;
  return Whole<T, N>().load(numbers);
}

/// Loads and stores the first `count` lanes of one register, touching no memory beyond them.
template <class T>
struct Partial {
  using V = Vec<T>;
  int count;

  V load(const T* from) const {
    if (count == lanes<T>) return Whole<T, 1>().load(from);
    V v;
#if defined(__AVX512F__)
    v.part[0] = Register<T>(_mm512_maskz_loadu_ps(mask(), from));
#elif defined(__AVX2__)
    v.part[0] = Register<T>(_mm256_maskload_ps(reinterpret_cast<const float*>(from), mask()));
#else
    Register<T> some = {};
    for (int i = 0; i < lanes<T>; ++i) some[i] = i < count ? from[i] : 0;
    v.part[0] = some;
#endif
    return v;
  }
  void store(T* to, const V& v) const {
    if (count == lanes<T>) return Whole<T, 1>().store(to, v);
    const Register<T> all = v.part[0];
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, mask(), __m512(all));
#elif defined(__AVX2__)
    // Four words, two and one: a masked store takes AMD's processors a dozen cycles.
    float* word = reinterpret_cast<float*>(to);
    __m128 rest = _mm256_castps256_ps128(__m256(all));
    if (words() & 4) _mm_storeu_ps(word, rest), word += 4, rest = _mm256_extractf128_ps(__m256(all), 1);
    if (words() & 2) _mm_storeu_si64(word, __m128i(rest)), word += 2, rest = _mm_movehl_ps(rest, rest);
    if (words() & 1) _mm_store_ss(word, rest);
#else
    for (int i = 0; i < count; ++i) to[i] = all[i];
#endif
  }
  /// Sets the lanes past the end.
  V pad(const V& v, double value) const { return where(less(lane_numbers<T>(), count), v, value); }

 private:
  // In 32-bit words, so that one instruction serves float and double.
  int words() const { return count * static_cast<int>(sizeof(T) / 4); }
#if defined(__AVX512F__)
  __mmask16 mask() const { return (1U << words()) - 1; }
#elif defined(__AVX2__)
  __m256i mask() const {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(words()), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
#endif
};

/// Calls `body(i, io)` along `count` elements, where `io` is a Whole or, near the end, a Partial.
template <class T, int N = 1, class Body>
void each_vector(int64_t count, Body body) {
  int64_t i = 0;
  for (; i + N * lanes<T> <= count; i += N * lanes<T>) body(i, Whole<T, N>());
#pragma GCC unroll 1  // or it would be written out N times, which makes no row faster
  for (; i < count; i += lanes<T>) body(i, Partial<T>{static_cast<int>(lesser(lanes<T>, count - i))});
}

/// Reduces N registers into one, in pairs.
template <int first = 0, int count = 0, class T, int N, class Combine>
Vec<T> narrow(const Vec<T, N>& v, Combine combine) {
  constexpr int half = (count ? count : N) / 2;
  if constexpr (half == 0) {
    Vec<T> one;
    one.part[0] = v.part[first];
    return one;
  } else {
    return combine(narrow<first, half>(v, combine), narrow<first + half, half>(v, combine));
  }
}

/// Reduces the lanes of a register.
template <int distance = 0, class Lanes, class Combine>
auto across_lanes(Lanes all, Combine combine) {
  constexpr int count = sizeof(all) / sizeof(all[0]), step = distance ? distance : count / 2;
  const Lanes reduced = [&]<int... i>(std::integer_sequence<int, i...>) {
    return combine(all, Lanes(__builtin_shufflevector(all, all, (i ^ step)...)));
  }
  (std::make_integer_sequence<int, count>());
  if constexpr (step == 1) {
    return reduced[0];
  } else {
    return across_lanes<step / 2>(reduced, combine);
  }
}

/// The sum of `term(i, io)` along a row, in runs, so that rounding errors stay small on long rows.
template <class T, int N = 2, class Term>
T row_sum(int64_t count, Term term) {
  constexpr int64_t run = 2048;
  const auto plus = [](auto a, auto b) { return a + b; };
  Vec<T> total = 0;
  for (int64_t first = 0; first < count; first += run) {
    Vec<T> sum = 0;
    each_vector<T, N>(lesser(run, count - first),
                      [&](int64_t i, auto io) { sum = sum + narrow(io.pad(term(first + i, io), 0), plus); });
    total = total + sum;
  }
  return across_lanes(Register<T>(total.part[0]), plus);
}

/// Treats denormals as zero for a scope: many x86 processors take a hundred cycles over each.
class FlushDenormals {
#ifdef __SSE2__
  const unsigned saved_ = _mm_getcsr();

 public:
  FlushDenormals() { _mm_setcsr(saved_ | flush_to_zero | denormals_are_zero); }
  ~FlushDenormals() { _mm_setcsr(saved_); }
  static constexpr unsigned flush_to_zero = 0x8000, denormals_are_zero = 0x40;
#endif
};

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
