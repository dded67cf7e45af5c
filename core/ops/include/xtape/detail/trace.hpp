// Tracing: what a call computes, as a list of primitives, from which it can be exported.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <xtape/detail/primitives.hpp>
#include <xtape/detail/tracing.hpp>

namespace xtape::trace {

/// One primitive and its result.
struct Node {
  explicit Node(Primitive primitive, std::string place = {})
      : primitive(primitive), place(std::move(place)) {}

  Primitive primitive;
  std::vector<int> inputs;  // earlier nodes
  Attributes attributes;
  Shape shape;
  DType dtype = {};
  Tensor value;       // if it does not depend on the numbers of any input
  std::string place;  // the layer's path and the operation, for messages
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

/// Adds a node. `compute` gives its result, and runs as if there were no trace.
[[gnu::cold]] Tensor add_node(Primitive primitive, const std::vector<Tensor>& inputs, Attributes attributes,
                              const std::function<Tensor()>& compute);

/// Why an operation such as `nonzero` is refused.
inline constexpr const char* shape_from_numbers =
    "the shape of its result depends on the numbers in a tensor";

/// Whether both are defined, and alike in dtype, shape and every bit.
bool same_bits(const Tensor& a, const Tensor& b);

}  // namespace xtape::trace
