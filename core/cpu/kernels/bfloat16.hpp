#pragma once

#include "exponential.hpp"
#include "transpose.hpp"

// A bfloat16 is the upper half of a float: the same range, with 8 bits of precision. So two of them fit in
// the room of one float, and one instruction multiplies two such *pairs* and adds both products to a float.
//
// A product's operands are rounded and paired along their depth as they are packed. From there on it looks
// like a float product of half the depth, and only `multiply_add` knows better. A pair is kept in a `float`
// but is not a number, so it may be moved and never converted.
namespace xtape::kernels::XTAPE_SET {
namespace {

using Words = Bits<float>::Words;
constexpr uint32_t upper_half = 0xffff0000, quiet_nan = 0x7fc00000;

/// To the nearest bfloat16, and to the even one in a tie.
inline Vec<float> rounded_to_bfloat16(Vec<float> x) {
  const auto round = [](Register<float> v) {
    // Just under half of the last kept bit carries upwards; if that bit is odd, exactly half does too.
    const Words bits = Words(v), nearest = (bits + 0x7fff + ((bits >> 16) & 1)) & upper_half;
    return Register<float>(v != v ? Words{} + quiet_nan : nearest);  // NOLINT(misc-redundant-expression)
  };
  return Vec<float>::apply(round, x);
}

[[gnu::flatten]] void round_to_bfloat16(int64_t count, const float* x, float* out) {
  each_vector<float>(count,
                     [&](int64_t i, auto io) { io.store(out + i, rounded_to_bfloat16(io.load(x + i))); });
}

#ifdef __AVX512F__
/// Not the intrinsic, for which all the kernels would have to be compiled once more.
inline Register<float> vdpbf16ps(Register<float> sum, Register<float> a, Register<float> b) {
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
#endif

/// sum + a · b, where a and b are numbers or pairs.
template <Operands operands, class T, int N>
Vec<T, N> multiply_add(Vec<T, N> sum, Vec<T, N> a, Vec<T, N> b) {
  using V = Vec<T, N>;
  if constexpr (operands == Operands::exact) {
    return sum + a * b;
  } else if constexpr (operands == Operands::bfloat16) {
    // What Intel's manual gives for VDPBF16PS: the upper halves first, with a rounding after each addition.
    // The products themselves are exact, so it makes no difference whether they are fused with the additions.
    const auto upper = [](Register<T> pair) { return Register<T>(Words(pair) & upper_half); };
    const auto lower = [](Register<T> pair) { return Register<T>(Words(pair) << 16); };
    sum = sum + V::apply(upper, a) * V::apply(upper, b);
    return sum + V::apply(lower, a) * V::apply(lower, b);
  } else {
    return V::apply([](auto total, auto x, auto y) { return vdpbf16ps(total, x, y); }, sum, a, b);
  }
}

/// Calls `body.operator()<operands>()`, for the kinds of operands that this type and instruction set have.
template <class T, class Body>
void with_operands(Operands operands, Body body) {
  if constexpr (std::is_same_v<T, float>) {
#ifdef __AVX512F__
    if (operands == Operands::bfloat16_in_hardware)
      return body.template operator()<Operands::bfloat16_in_hardware>();
#endif
    if (operands != Operands::exact) return body.template operator()<Operands::bfloat16>();
  }
  body.template operator()<Operands::exact>();
}

/// Packing reads rows that are too short for the processor to foresee, so it asks for them this far ahead.
constexpr int64_t rows_ahead = 4;

/// Two blocks of one layout, whose elements become the upper and the lower halves of pairs.
struct Halves {
  Matrix<const float> upper, lower;
  bool has_lower = true;  // else the lower halves are zero

  Halves from(int64_t i, int64_t j) const { return {upper.from(i, j), lower.from(i, j), has_lower}; }
  Halves transposed() const { return {upper.transposed(), lower.transposed(), has_lower}; }
};

/// For halves and pairs whose rows are contiguous.
[[gnu::noinline, gnu::flatten]] void join_rows(int64_t rows, int64_t columns, const Halves& halves,
                                               Matrix<float> pairs) {
  const Halves x = halves;  // a copy that stores cannot alias
  const uint32_t kept = x.has_lower ? ~upper_half : 0;
  const auto join = [=](Register<float> upper, Register<float> lower) {
    return Register<float>(Words(upper) | ((Words(lower) >> 16) & kept));
  };
  for (int64_t i = 0; i < rows; ++i) {
    each_vector<float>(columns, [&](int64_t j, auto io) {
      __builtin_prefetch(x.upper.at(i + rows_ahead) + j);
      __builtin_prefetch(x.lower.at(i + rows_ahead) + j);
      io.store(pairs.at(i) + j, Vec<float>::apply(join, rounded_to_bfloat16(io.load(x.upper.at(i) + j)),
                                                  rounded_to_bfloat16(io.load(x.lower.at(i) + j))));
    });
  }
}

/// The same for any layouts. Where they differ, the pairs are made first, which leaves half as much to turn.
void join(int64_t rows, int64_t columns, const Halves& x, Matrix<float> pairs) {
  if (pairs.column_stride != 1) return join(columns, rows, x.transposed(), pairs.transposed());
  if (x.upper.column_stride == 1) return join_rows(rows, columns, x, pairs);
  constexpr int64_t most_rows = 256, most_columns = 16;  // 16 KiB, which stay in L1
  alignas(64) float by_columns[most_columns * most_rows];
  for (int64_t j = 0; j < columns; j += most_columns) {
    for (int64_t i = 0; i < rows; i += most_rows) {
      const int64_t height = lesser(most_rows, rows - i), width = lesser(most_columns, columns - j);
      join_rows(width, height, x.from(i, j).transposed(), {by_columns, height});
      copy_transposed<float>(height, width, pairs.from(i, j), {by_columns, 1, height});
    }
  }
}

/// Rounds x [depth, width] into rows `first` to `last` of `pairs`, which has half the depth. Row k is paired
/// with the one that is half the depth further down: unlike neighbours, those need no shuffling.
void pair_up(int64_t depth, int64_t width, Matrix<const float> x, Matrix<float> pairs, int64_t first,
             int64_t last) {
  const int64_t half = packed_depth(Operands::bfloat16, depth), whole = lesser(last, depth - half);
  if (first < whole) join(whole - first, width, {x.from(first), x.from(half + first)}, pairs.from(first));
  if (whole < last) join(1, width, {x.from(whole), x.from(whole), false}, pairs.from(whole));
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
