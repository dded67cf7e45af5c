#pragma once

#include <cstdint>

// About how long work takes on one core, in nanoseconds, with its data in cache. The loops use these to
// decide how many threads a call is worth, so a rough figure is good enough, and a wrong one changes no
// result.
namespace xtape::cost {

/// Of a vectorised pass over one operand, which is twice as slow for elements twice as wide.
struct Pass {
  double per_byte;
  /// For setting up each row's loops, and for a sum across its lanes if it needs one.
  double per_row = 0;

  template <class T>
  constexpr double of(double elements, double rows = 0) const {
    return per_row * rows + per_byte * sizeof(T) * elements;
  }
};

constexpr Pass reduce{.per_byte = 0.03, .per_row = 2};
constexpr Pass arithmetic{.per_byte = 0.04, .per_row = 3};
constexpr Pass picked_rows{.per_byte = 0.04, .per_row = 1};
constexpr Pass transpose{.per_byte = 0.08, .per_row = 3};
constexpr Pass mean_error{.per_byte = 0.1};
constexpr Pass formula{.per_byte = 0.125};
constexpr Pass norm{.per_byte = 0.06, .per_row = 15};
constexpr Pass norm_backward{.per_byte = 0.1, .per_row = 20};
constexpr Pass softmax{.per_byte = 0.15, .per_row = 20};
constexpr Pass sgd{.per_byte = 0.06};
constexpr Pass adam{.per_byte = 0.09};
constexpr Pass random_bits{.per_byte = 0.25};

// For each element, whatever its type.
constexpr double cast = 0.3;
constexpr double search = 0.3;
constexpr double dropout = 0.35;
constexpr double index_check = 0.4;
constexpr double picked_element = 1;
constexpr double tensor_formula = 1;  // a few operations, and their gradients
constexpr double running_total = 1;
constexpr double scalar_function = 3;
constexpr double power = 5;
constexpr double sorted_element = 10;
constexpr double binary_search = 20;

// For each call of a kernel, however small.
constexpr double product_call = 50;
constexpr double attention_call = 300;

/// The softmax of one attention score takes as long as this many multiply-adds.
constexpr int64_t softmax_multiply_adds = 32;

/// A core does about 40 float multiply-adds a nanosecond, or 20 double ones.
template <class T>
constexpr double product(double multiply_adds) {
  return multiply_adds * (sizeof(T) / 160.0);
}

/// On a block of rows that stays in cache it reaches its peak of about 50, and takes this share of the time.
constexpr double cached_product_share = 0.8;

/// However thin a product is, its operands have to be read and its result written.
template <class T>
constexpr double product(int64_t m, int64_t n, int64_t k) {
  constexpr double to_read = 4, to_write = 6;  // an element, in multiply-adds
  return product<T>(1.0 * m * n * (k + to_write) + to_read * k * (m + n));
}

}  // namespace xtape::cost
