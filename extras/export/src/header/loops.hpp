// Writing loops over arrays. Reordering an array only changes how it is walked, and a chain of functions is
// applied in one loop.
#pragma once

#include <memory>

#include <xtape/detail/graph.hpp>
#include <xtape/detail/header_code.hpp>

namespace xtape::exporting {

/// A way to walk an array of the header: a constant, an input, a state or a part of the workspace.
struct View {
  std::string array = {};  // C++ for a pointer to its start; empty for a constant
  Tensor constant = {};
  DType dtype = {};
  Shape shape = {}, strides = {};
  int64_t offset = 0;
  std::shared_ptr<void> room = {};  // keeps its part of the workspace from being used again

  static View dense(std::string array, DType dtype, const Shape& shape);
  static View of(const Tensor& constant);
  bool is_dense() const;
  /// The view must be dense.
  View reshaped(const Shape& other) const;
  View broadcast(const Shape& other) const;
  View permuted(const Axes& order) const;
  View sliced(int axis, int64_t start, int64_t count) const;
};

/// A function of some views of one shape. Its text has a $ for each, and is C++ of the vector type V.
struct Expression {
  Expression() = default;
  Expression(const View& view) : operands{view}, dtype(view.dtype) {}

  const Shape& shape() const { return operands[0].shape; }
  bool is_view() const { return text == "$" && dtype == operands[0].dtype; }

  std::string text = "$";
  std::vector<View> operands;
  DType dtype = {};
};

struct Reduction {
  std::string_view combine;  // of a and b
  std::string_view neutral;  // of the type T
};
inline constexpr Reduction summing{"a + b", "0"}, multiplying{"a * b", "1"},
    taking_greatest{"maximum(a, b)", "least<T>"}, taking_least{"minimum(a, b)", "most<T>"};

/// Writes the statements of one function into `text`, and hands out the workspace that they need.
class Loops {
 public:
  explicit Loops(Code& code) : code_(code) {}

  /// Room in the workspace, for as long as some view has it.
  View allocate(DType dtype, const Shape& shape);
  /// The expression itself if it is a view, and otherwise its values.
  View stored(const Expression& x);
  /// The same, in row-major order with no gaps.
  View dense(const Expression& x);
  /// `text` of the arguments, which are broadcast to `shape`.
  Expression apply(std::string_view text, const std::vector<Expression>& arguments, const Shape& shape);

  void assign(const View& out, const Expression& x) { reduce(out, x, {}); }
  /// Reduces along the axes on which `out` has an extent of 1.
  void reduce(const View& out, const Expression& x, const Reduction& reduction);
  /// Runs a statement at each position of `shape`, which is the views' first axes. It has a $ for the pointer
  /// into each.
  void for_each(const Shape& shape, std::vector<View> views, std::string_view statement);

  /// The array that a view walks.
  std::string name_of(const View& view);

  std::string text;

 private:
  /// A part of the workspace, which is free again once no view holds it.
  struct Room {
    int64_t end;
    std::weak_ptr<void> holders;
  };

  std::string pointer(const View& view, const Shape& shape);

  Code& code_;
  std::map<DType, std::map<int64_t, Room>> rooms_;  // by where they start
};

// The loops of products, convolutions, pooling and recurrences.

/// The amounts are in pairs, from the last axis backwards.
View padded(Loops& loops, const Expression& x, const View& value, const std::vector<int64_t>& amounts);
View multiplied(Loops& loops, const Expression& a, const Expression& b, const Shape& result);
View convolved(Loops& loops, const Node& node, const Expression& x, const Expression& weight);
View pooled(Loops& loops, const Node& node, const Expression& x);
/// The outputs. The last states follow them in the same room, where `last_state` finds them.
View recurred(Loops& loops, const Node& node, const std::vector<Expression>& inputs);
View last_state(const View& outputs, Primitive part);

}  // namespace xtape::exporting
