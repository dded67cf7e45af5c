#pragma once

#include <functional>
#include <tuple>

#include <xtape/detail/tracing.hpp>
#include <xtape/tape.hpp>

namespace xtape {

/// A tensor that a gradient rule will need.
struct Saved {
  Saved(const Tensor& tensor, bool is_constant = false) : tensor(tensor), is_constant(is_constant) {}
  const Tensor& tensor;
  bool is_constant;
};

/// Promises that a saved tensor does not vary with the inputs, as a random mask does not. A higher-order
/// tape cannot tell that from a slope computed behind its back, which it must refuse.
inline Saved constant(const Tensor& tensor) { return {tensor, true}; }

/// The tensors that the rules receive after the gradient. The tape notices if one of them changes.
template <class... Tensors>
std::array<Saved, sizeof...(Tensors)> saved(const Tensors&... tensors) {
  return {Saved(tensors)...};
}

template <class Rule>
struct InputRule {
  const Tensor& input;
  Rule rule;
};

/// `rule(g, saved...)` gives the gradient of `input`, which the tape sums down to the input's shape.
template <class Rule>
InputRule<Rule> wrt(const Tensor& input, Rule rule) {
  return {input, std::move(rule)};
}

template <class... Tensors>
std::array<std::reference_wrapper<const Tensor>, sizeof...(Tensors)> inputs(const Tensors&... tensors) {
  return {tensors...};
}

/// Where the rule of `record_jointly` puts its results, by the input's position.
class Gradients {
 public:
  virtual bool needs(size_t input) const = 0;
  virtual void give(size_t input, Tensor gradient) = 0;
  /// The same for a gradient that is zero outside some int64 `rows` [n] of the first axis. A leaf that gets
  /// no other kind keeps it sparse.
  virtual void give_rows(size_t input, const Tensor& rows, const Tensor& values) = 0;
  /// The input's gradient so far, for a rule that adds to a small part of it in place. Undefined when the
  /// pass is itself being recorded: then use `give`.
  virtual Tensor running_sum(size_t input) = 0;
  /// Whether the tape is being used up, so that the rule may overwrite what it alone has saved.
  virtual bool is_last_pass() const = 0;

 protected:
  ~Gradients() = default;
};

namespace detail {

struct Kept {
  Tensor tensor;
  uint64_t version = 0;
};

struct Entry : pool::Object {
  virtual ~Entry() = default;
  virtual void backward(const Tensor& g, Gradients& gradients) const = 0;

  const char* name = nullptr;
  std::string place;  // with the layer's path; kept on a check_finite tape only
  std::span<Kept> kept;
  bool saved_untracked = false;
};

template <size_t count, class Rule>
struct RuleEntry final : Entry {
  explicit RuleEntry(Rule rule) : rule(std::move(rule)) { kept = tensors; }
  void backward(const Tensor& g, Gradients& gradients) const override {
    std::apply([&](const auto&... each) { rule(g, gradients, each.tensor...); }, tensors);
  }
  std::array<Kept, count> tensors;
  Rule rule;
};

}  // namespace detail

/// The part of `record` that is the same for every rule.
struct Recorder {
  using Inputs = std::span<const std::reference_wrapper<const Tensor>>;
  static bool must_record(const Tape& tape, const char* name, const Tensor& out, Inputs inputs);
  static void add(Tape& tape, const char* name, Tensor& out, std::span<const Saved> saved, Inputs inputs,
                  std::unique_ptr<detail::Entry> entry);
};

/// Records an operation whose gradients share work: `rule(g, gradients, saved...)` gives them all.
/// `name` must outlive the tape, as a literal does. Undefined inputs, such as an absent bias, are skipped.
template <size_t count, class Rule>
void record_jointly(const char* name, Tensor& out, const std::array<Saved, count>& saved,
                    Recorder::Inputs inputs, Rule rule) {
  if (tracing()) return trace::note_record(name, out);
  if (Tape* tape = Tape::current(); tape && Recorder::must_record(*tape, name, out, inputs)) {
    Recorder::add(*tape, name, out, saved, inputs,
                  std::make_unique<detail::RuleEntry<count, Rule>>(std::move(rule)));
  }
}

/// Records that `out` was computed from the inputs named by `wrt`:
///
///     record("square", out, saved(x), wrt(x, [](auto& g, auto& x) { return 2 * g * x; }));
template <size_t count, class... Rules>
void record(const char* name, Tensor& out, const std::array<Saved, count>& saved, InputRule<Rules>... rules) {
  record_jointly(name, out, saved, inputs(rules.input...),
                 [all = std::tuple(std::move(rules.rule)...)](const Tensor& g, Gradients& gradients,
                                                              const auto&... kept) {
                   size_t input = 0;
                   const auto run = [&](const auto& rule) {
                     if (gradients.needs(input)) gradients.give(input, rule(g, kept...));
                     ++input;
                   };
                   std::apply([&](const auto&... rule) { (run(rule), ...); }, all);
                 });
}

/// Whether an operation on these inputs would be recorded now.
template <class... Tensors>
bool recording(const Tensors&... inputs) {
  const Tape* tape = Tape::current();
  return tape && (tape->tracks(inputs) || ...);
}

/// Whether a fused operation should run as its definition in simpler ones, which can be differentiated
/// again, checked step by step and exported, rather than as its kernel.
inline bool prefer_definition() {
  const Tape* tape = Tape::current();
  return tracing() || (tape && (tape->options().higher_order || tape->options().check_finite));
}

}  // namespace xtape
