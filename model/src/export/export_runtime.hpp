#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "keys.hpp"

// What an exported header runs on. It carries this text, so this is plain C++17 that never allocates.
// An array holds whole positions end to end, each with its features.
namespace xtape::runtime {

/// The sums stay in registers, and the compiler makes vectors of them.
template <std::size_t In, std::size_t Out, std::size_t Block, class T>
void linear_block(const T* x, const T* weights, T* out) {
  T sums[Block];
  for (std::size_t j = 0; j < Block; ++j) sums[j] = weights[In * Out + j];
  for (std::size_t i = 0; i < In; ++i, weights += Out) {
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC unroll 8  // eight vectors; at -O2, g++ would keep the sums in memory
#endif
    for (std::size_t j = 0; j < Block; ++j) sums[j] += x[i] * weights[j];
  }
  for (std::size_t j = 0; j < Block; ++j) out[j] = sums[j];
}

/// `weights` has a row of Out values for each input, and a last row for the bias.
template <std::size_t In, std::size_t Out, class T, std::size_t N>
auto linear(const std::array<T, N>& x, const T* weights) {
  constexpr std::size_t block = 128 / sizeof(T), rest = Out % block;
  std::array<T, N / In * Out> y;
  for (std::size_t p = 0; p < N / In; ++p) {
    std::size_t j = 0;
    for (; j + block <= Out; j += block) {
      linear_block<In, Out, block>(&x[p * In], weights + j, &y[p * Out + j]);
    }
    if constexpr (rest > 0) {
      linear_block<In, Out, rest>(&x[p * In], weights + j, &y[p * Out + j]);
    }
  }
  return y;
}

template <class Formula, class T, std::size_t N>
std::array<T, N> activate(std::array<T, N> x) {
  for (T& value : x) value = static_cast<T>(Formula().value(static_cast<double>(value)));
  return x;
}

template <class T, std::size_t N>
std::array<T, N> add(std::array<T, N> a, const std::array<T, N>& b) {
  for (std::size_t i = 0; i < N; ++i) a[i] += b[i];
  return a;
}

template <class T, std::size_t N>
std::array<T, N> multiply(std::array<T, N> a, const std::array<T, N>& b) {
  for (std::size_t i = 0; i < N; ++i) a[i] *= b[i];
  return a;
}

/// `weights` has Width scales and then Width shifts.
template <std::size_t Width, class T, std::size_t N>
std::array<T, N> scale_and_shift(std::array<T, N> x, const T* weights) {
  for (std::size_t p = 0; p < N; p += Width) {
    for (std::size_t i = 0; i < Width; ++i) x[p + i] = x[p + i] * weights[i] + weights[Width + i];
  }
  return x;
}

/// Divides each position by its root mean square, about its mean if `centre`.
template <std::size_t Width, class T, std::size_t N>
std::array<T, N> normalise(std::array<T, N> x, bool centre, double eps) {
  for (std::size_t p = 0; p < N; p += Width) {
    double mean = 0, squares = 0;
    for (std::size_t i = p; centre && i < p + Width; ++i) mean += x[i];
    mean /= Width;
    for (std::size_t i = p; i < p + Width; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const double scale = 1 / std::sqrt(squares / Width + eps);
    for (std::size_t i = p; i < p + Width; ++i) x[i] = static_cast<T>((x[i] - mean) * scale);
  }
  return x;
}

/// An id out of range gives NaN.
template <std::size_t Vocabulary, std::size_t Width, class T, std::size_t N>
std::array<T, N * Width> embed(const std::array<std::int64_t, N>& ids, const T* weights) {
  std::array<T, N * Width> y;
  for (std::size_t i = 0; i < y.size(); ++i) {
    const auto id = static_cast<std::size_t>(ids[i / Width]);
    y[i] = id < Vocabulary ? weights[id * Width + i % Width] : std::numeric_limits<T>::quiet_NaN();
  }
  return y;
}

/// Writes the softmax of each position, and returns the likeliest class of the last.
template <std::size_t Classes, class T, std::size_t N>
std::size_t softmax(const std::array<T, N>& logits, double* out) {
  std::size_t best = 0;
  for (std::size_t p = 0; p < N; p += Classes) {
    double total = 0;
    best = p;
    for (std::size_t i = p; i < p + Classes; ++i) best = logits[i] > logits[best] ? i : best;
    for (std::size_t i = p; i < p + Classes; ++i)
      total += out[i] = std::exp(static_cast<double>(logits[i]) - logits[best]);
    for (std::size_t i = p; i < p + Classes; ++i) out[i] /= total;
  }
  return best % Classes;
}

/// A character in UTF-8, and what it adds to a key.
struct Letter {
  std::string_view text;
  std::u32string_view units;
};

/// `Room` is enough for the longest key. A character that the alphabet lacks is in no category.
template <std::size_t Room>
struct Categories {
  const std::u32string_view* keys;
  std::size_t count;
  const Letter *alphabet, *alphabet_end;  // sorted
  bool format_1;

  std::u32string_view take_letter(std::string_view& text) const {
    const Letter* after = std::upper_bound(alphabet, alphabet_end, text,
                                           [](std::string_view a, const Letter& b) { return a < b.text; });
    const bool known = after != alphabet && text.substr(0, after[-1].text.size()) == after[-1].text;
    text.remove_prefix(known ? after[-1].text.size() : 1);
    return known ? after[-1].units : U"\x1FFFFF";
  }
};

/// Sets the input of the category that `text` names.
template <std::size_t Room, class T>
void encode_category(std::string_view text, const Categories<Room>& categories, bool pooled, bool indicator,
                     T* out) {
  char32_t units[Room] = {};
  const auto take = [&](std::string_view& rest) { return categories.take_letter(rest); };
  const std::size_t size = keys::make_key(text, take, categories.format_1, units, Room),
                    count = categories.count;
  const std::u32string_view key(units,
                                std::min(size, Room));  // one that is cut short is longer than any other
  const auto place =
      static_cast<std::size_t>(std::find(categories.keys, categories.keys + count, key) - categories.keys);
  if (place == count && keys::means_missing(key)) {
    if (indicator) out[count + pooled] = 1;
  } else if (place < count || pooled) {
    out[place] = 1;
  }
}

}  // namespace xtape::runtime
