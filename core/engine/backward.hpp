// What recording and the way back share.
#pragma once

#include <xtape/check.hpp>
#include <xtape/pool.hpp>
#include <xtape/record.hpp>
#include <xtape/sparse.hpp>

namespace xtape {

/// The entry of a value that is right, but whose derivative the tape does not know. Using such a value is
/// harmless, as in a log or an update, so the error waits until a gradient has to pass through it. A barrier
/// with no inputs may depend on anything.
struct Barrier final : detail::Entry {
  static constexpr const char* unrecorded_gradient =
      "its result is being differentiated, but this tape did not record how it was computed; for a second "
      "derivative or a gradient penalty take every gradient on one Tape({.higher_order = true}), or to "
      "use it as a constant write detach(g)";
  static constexpr const char* opaque_rule =
      "its gradient cannot be differentiated again, because the rule uses values that the tape did not "
      "record; write the rule with xtape's operations on the saved inputs and output, and save true "
      "constants as constant(t)";
  static constexpr const char* changed_result =
      "its result was changed in place and then used, which the tape cannot follow; in place of assign(), "
      "convert() or mutable_data(), compute a new tensor, as with where() or to(), or change a "
      "detach(t).clone()";
  static constexpr const char* converted_leaf =
      "a leaf or its gradient changed dtype while the tape held it; call convert() or a module's to() before "
      "the Tape opens, or after backward";

  Barrier(const char* operation, const char* reason) : reason(reason) { name = operation; }
  void backward(const Tensor&, Gradients&) const override { fail(ErrorCode::state, name, "{}", reason); }

  const char* reason;
};

// How a backward pass hands gradients to a leaf.

/// Adds in place where nothing else can see the sum, which may be undefined at first.
void add_to(Tensor& sum, Tensor&& term);
/// Makes sure that a change to this gradient changes no other.
Tensor unshared(Tensor gradient);

/// Adds to the leaf's gradient one of its whole shape, which may be undefined, and any number of sparse ones.
/// It stays sparse only if all are.
void add_to_leaf(const Tensor& leaf, Tensor whole, pool::Vector<SparseGradient> parts);

}  // namespace xtape
