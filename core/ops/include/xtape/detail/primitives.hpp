// The operations that a trace can hold, and so all that an export has to know.
#pragma once

#include <vector>

#include <xtape/images.hpp>

namespace xtape::trace {

/// Beside each are its inputs, and then its Attributes. Each format of export has a switch over these with no
/// default, so that the compiler names the one that a new primitive has not reached.
// clang-format off
enum class Primitive {
  input, constant,
  number,                  // one element that follows the input's size, in a merged graph
  range,                   // sizes: the count
  cast,                    // x
  // Element by element, on operands that broadcast:
  add, subtract, multiply, divide, pow, remainder, minimum, maximum,
  less, greater, less_equal, equal, not_equal, where, clamp,
  relu, sigmoid, tanh, exp, expm1, log, log1p, sqrt, abs, sign, erf,
  sin, cos, tan, asin, acos, atan, sinh, cosh, floor, ceil, round, trunc,
  sum, prod, amax, amin,   // x; axes, which stay with extent 1
  reshape, broadcast,      // x; sizes: the shape
  permute,                 // x; axes: the order
  slice,                   // x; axis; sizes: as in SliceSize
  pad,                     // x, value; sizes: pairs, from the last axis backwards
  concat,                  // the parts; axis
  index_select, gather,    // x, index; axis
  scatter_add,             // x, index, source; axis
  top,                     // x; axis, descending; sizes: the count. It gives the positions.
  cumsum,                  // x; axis
  matmul,                  // a, b
  conv2d,                  // x, weight; window but for its kernel, groups
  max_pool2d,              // x; window
  gru, lstm,               // as in RecurrentInput; reversed
  last_hidden, last_cell,  // a gru or an lstm
  softmax, log_softmax,    // x; axis
  layer_norm               // x, weight, bias; eps
};

/// For messages, and for the functions that an exported header calls by the same name.
inline const char* name_of(Primitive primitive) {
  static constexpr const char* names[] = {
      "input", "constant", "number", "range", "cast",
      "add", "subtract", "multiply", "divide", "pow", "remainder", "minimum", "maximum",
      "less", "greater", "less_equal", "equal", "not_equal", "where", "clamp",
      "relu", "sigmoid", "tanh", "exp", "expm1", "log", "log1p", "sqrt", "abs", "sign", "erf",
      "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "floor", "ceil", "round", "trunc",
      "sum", "prod", "amax", "amin", "reshape", "broadcast", "permute", "slice", "pad", "concat",
      "index_select", "gather", "scatter_add", "top", "cumsum", "matmul", "conv2d", "max_pool2d",
      "gru", "lstm", "last_hidden", "last_cell", "softmax", "log_softmax", "layer_norm"};
  static_assert(std::size(names) == static_cast<size_t>(Primitive::layer_norm) + 1);
  return names[static_cast<size_t>(primitive)];
}
// clang-format on

/// Places among a slice's sizes. Both may be negative or past the end, as in Python.
struct SliceSize {
  enum : size_t { start, stop };
};
/// Places among a recurrence's inputs. A gru's cell is its hidden state again, and the lengths may be absent.
struct RecurrentInput {
  enum : size_t { x, weight_ih, weight_hh, bias_ih, bias_hh, hidden, cell, lengths };
};

/// Axes count from the front.
struct Attributes {
  int axis = 0;
  Axes axes = {};
  /// Extents and positions. Of the attributes, these alone may follow the input's size.
  std::vector<int64_t> sizes = {};
  SlidingWindow window = {.kernel = 1};
  int64_t groups = 1;
  bool descending = false, reversed = false;
  double eps = 0;

  bool operator==(const Attributes&) const = default;
};

}  // namespace xtape::trace
