// Tracing: what a call computes, as a list of primitives, from which it can be exported.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/tensor.hpp>

namespace xtape {
namespace trace {

/// An axis, an extent or a setting.
struct Number {
  template <xtape::Number T>
  Number(T value) : value(value) {}
  long double value;  // holds every int64 and every double
};

/// One primitive and its result. Axes count from the front.
///
///     operation              inputs                  numbers
///     input, constant
///     range                                          count
///     cast                   x
///     exp, add, where, ...   operands, broadcast
///     sum, prod, amax, amin  x                       the axes, which stay with extent 1
///     reshape, broadcast     x                       the shape
///     permute                x                       the order
///     slice                  x                       axis, start, stop, as in Python
///     pad                    x, value                pairs, from the last axis backwards
///     concat                 parts                   axis
///     index_select, gather   x, index                axis
///     scatter_add            x, index, source        axis
///     top                    x                       axis, count, descending; gives the positions
///     cumsum                 x                       axis
///     matmul                 a, b
///     conv2d                 x, weight               stride, padding and dilation, two each; groups
///     max_pool2d             x                       stride, padding and kernel, two each
///     gru, lstm              x, weight_ih, weight_hh, bias_ih, bias_hh, hidden, cell, perhaps lengths;
///                                                    reversed
///     last_state             a gru or an lstm        0 for the hidden state, 1 for the cell
///     softmax, log_softmax   x                       axis
///     layer_norm             x, weight, bias         eps
struct Node {
  std::string_view operation;
  std::vector<int> inputs = {};  // earlier nodes
  std::vector<Number> numbers = {};
  Shape shape = {};
  DType dtype = {};
  Tensor value = {};       // if it does not depend on the numbers of any input
  std::string place = {};  // the layer's path and the operation, for messages
};

struct Options {
  /// Whether softmax and layer_norm are primitives. If not, their definitions are traced.
  bool whole_norms = false;
  /// How many positions attention keeps in a Cache, since a traced state cannot grow.
  int64_t kept_positions = 0;
};

struct Result {
  std::vector<Node> nodes;
  /// The call's result, and then the new value of each tensor that it carries.
  std::vector<int> outputs;
};

/// Runs `call` on the inputs, which become the first nodes. E_CONSTRAINT if their numbers, or any made from
/// them, reach anything but a primitive, since the nodes would then hold the example's.
Result run(const std::function<Tensor(const std::vector<Tensor>&)>& call, const std::vector<Tensor>& inputs,
           const Options& options);

/// Makes `state` one more input if it is defined, and what it holds at the end one more output.
void carry(Tensor& state);
const Options& options();
/// Whether the numbers of `x` depend on an input of the running trace, and so must not be read.
bool follows(const Tensor& x);

/// Adds a node. `compute` gives its result, and runs as if there were no trace.
[[gnu::cold]] Tensor primitive(std::string_view operation, const std::vector<Tensor>& inputs,
                               std::vector<Number> numbers, const std::function<Tensor()>& compute);
[[noreturn]] void refuse(std::string_view operation, std::string_view reason);

/// Whether both are defined, and alike in dtype, shape and every bit.
bool same_bits(const Tensor& a, const Tensor& b);

class Trace;
inline constinit thread_local Trace* running = nullptr;
/// The mark of the one trace that is running on any thread, or 0.
inline constinit std::atomic<uint64_t> live_mark = 0;

}  // namespace trace

/// Whether the operations on this thread are being traced. A global is quicker to ask than a thread's own
/// variable.
inline bool tracing() {
  return __builtin_expect(trace::live_mark.load(std::memory_order_relaxed) != 0, false) &&
         trace::running != nullptr;
}

}  // namespace xtape
