#include <xtape/detail/internals.hpp>
#include <xtape/detail/operations.hpp>
#include <xtape/ops.hpp>
#include <xtape/record.hpp>

#include "backward.hpp"

namespace xtape {
namespace {

/// `convert` may have changed a tensor since the tape took note of it.
void require_unconverted(const char* operation, const Tensor& x, DType recorded) {
  if (x.defined() && x.dtype() != recorded) fail(ErrorCode::state, operation, "{}", Barrier::converted_leaf);
}

}  // namespace

/// One walk back along a tape.
class detail::Pass final : public Gradients {
 public:
  /// With `recorded`, the rules' own operations go onto the tape too.
  Pass(Tape& tape, bool recorded)
      : tape_(tape), recording_(recorded ? &tape : nullptr), flows_(tape.slots_.size()) {}
  ~Pass() { tape_.watching_reads_ = false; }

  /// Asks for a slot's gradient. Only rules on the way to a wanted slot are run.
  void want(int slot) { flows_[slot].wanted = true; }
  /// Undefined if the walk did not reach the slot.
  Tensor result(int slot) const {
    return slot != Tape::none && slot < std::ssize(flows_) ? flows_[slot].sum : Tensor();
  }
  Tensor take_result(int slot) { return std::move(flows_[slot].sum); }
  /// What a leaf got through `give_rows`, which is not in its result.
  pool::Vector<SparseGradient> rows_for(int slot) const {
    pool::Vector<SparseGradient> parts;
    for (const auto& [target, part] : sparse_parts_)
      if (target == slot) parts.push_back(part);
    return parts;
  }

  void run(int start, Tensor seed) {
    for (slot_ = 0; slot_ <= start; ++slot_) {
      const Tape::Slot& slot = tape_.slots_[slot_];
      bool passes_on = slot.input_count == 0 && slot.entry;  // a barrier that may hide any leaf
      for (int input = 0; input < slot.input_count && !passes_on; ++input) passes_on = needs(input);
      flows_[slot_].passes_on = passes_on;
    }
    flows_[start].sum = std::move(seed);
    for (slot_ = start; slot_ >= 0; --slot_) {
      Flow& flow = flows_[slot_];
      const Tensor held = flow.wanted ? flow.sum : Tensor();  // a rule may hand on what it alone can see
      if (flow.sum.defined() && flow.passes_on) apply_rule(flow.sum);
      if (!flow.wanted) flow.sum = {};
      if (tape_.used_) tape_.slots_[slot_].entry.reset();
    }
  }

  bool needs(size_t input) const override {
    const int slot = slot_of(input);
    return slot != Tape::none && (flows_[slot].wanted || flows_[slot].passes_on);
  }

  void give(size_t input, Tensor gradient) override {
    if (!needs(input)) return;
    const int slot = slot_of(input);
    const Tape::Slot& target = tape_.slots_[slot];
    if (!gradient.defined() || gradient.dtype() != target.dtype || gradient.shape() != target.shape)
      fit(gradient, target);
    if (tape_.options_.check_finite) require_finite(gradient);
    if (Tape::current() && (entry().saved_untracked || !tape_.escaped_.empty()))
      forbid_differentiating(gradient);
    add_to(flows_[slot].sum, std::move(gradient));
  }

  void give_rows(size_t input, const Tensor& rows, const Tensor& values) override {
    if (!needs(input)) return;
    const Tape::Slot& target = tape_.slots_[slot_of(input)];
    const Shape shape = target.shape;
    require(values.dtype() == target.dtype && values.shape() == shape.with(0, rows.size()), entry().name,
            "its gradient rule gave {} {} for {} rows of a {} input {}", values.dtype(), values.shape(),
            rows.size(), target.dtype, shape);
    // Only a leaf can hold a sparse gradient: rules and the callers of `gradient` get dense ones.
    if (!tape_.used_ || target.entry || tape_.options_.check_finite)
      return give(input, index_add(zeros(shape, values.dtype()), 0, rows, values));
    require_indices(entry().name, rows, shape[0], "row");
    sparse_parts_.push_back({slot_of(input), {values, rows}});
  }

  Tensor running_sum(size_t input) override {
    if (Tape::current()) return {};
    const Tape::Slot& slot = tape_.slots_[slot_of(input)];
    Tensor& sum = flows_[slot_of(input)].sum;
    return sum = sum.defined() ? unshared(std::move(sum)) : zeros(slot.shape, slot.dtype);
  }

  bool is_last_pass() const override { return tape_.used_; }

 private:
  struct Flow {
    Tensor sum;
    bool wanted = false;
    bool passes_on = false;  // to a wanted slot
  };

  const Entry& entry() const { return *tape_.slots_[slot_].entry; }
  int slot_of(size_t input) const {
    const Tape::Slot& slot = tape_.slots_[slot_];
    return input < static_cast<size_t>(slot.input_count) ? tape_.inputs_[slot.first_input + input]
                                                         : Tape::none;
  }

  void apply_rule(const Tensor& g) {
    for (const Kept& kept : entry().kept) {
      if (!kept.tensor.defined() || Internals::version(kept.tensor) == kept.version) continue;
      fail(ErrorCode::state, entry().name,
           "a tensor {} that the gradient needs was changed after the forward pass; "
           "call backward before assign() or an optimizer's step(), or change a clone()",
           kept.tensor.shape());
    }
    tape_.escaped_.clear();
    tape_.watching_reads_ = Tape::current() != nullptr;
    entry().backward(g, *this);
  }

  /// Sums a gradient down to its input's shape, which is the only way in which the two may differ.
  [[gnu::noinline]] void fit(Tensor& gradient, const Tape::Slot& input) const {
    const char* name = entry().name;
    const Shape shape = input.shape;  // the slots may move while the sum is recorded
    const DType dtype = input.dtype;
    require(gradient.defined(), name, "its gradient rule returned an undefined tensor");
    require(gradient.dtype() == dtype, name,
            "its gradient rule returned {} for a {} input; convert it with to()", gradient.dtype(), dtype);
    require(
        broadcasts_to(shape, gradient.shape()), name,
        "its gradient rule returned the shape {} for an input {}; it must return that shape, or one that the "
        "input broadcasts to",
        gradient.shape(), shape);
    gradient = sum_to(gradient, shape);
  }

  [[gnu::noinline]] void require_finite(const Tensor& gradient) const {
    if (all_finite(gradient)) return;
    throw Error(ErrorCode::numeric, entry().place + ": made a NaN or an infinity in the backward pass");
  }

  /// The rule used numbers that the tape did not see. Its result is right, but its derivative would not be.
  [[gnu::noinline]] void forbid_differentiating(Tensor& gradient) {
    tape_.inputs_.insert(tape_.inputs_.end(), {tape_.find(flows_[slot_].sum), slot_});
    tape_.add_result(gradient, std::make_unique<Barrier>(entry().name, Barrier::opaque_rule), 2);
  }

  Tape& tape_;
  Recording recording_;
  pool::Vector<Flow> flows_;
  pool::Vector<std::pair<int, SparseGradient>> sparse_parts_;  // each with its leaf's slot
  int slot_ = 0;
};

int Tape::recorded_slot(const char* operation, const Tensor& y) {
  if (used_) {
    fail(ErrorCode::state, operation,
         "this tape was used up by backward(); open a new Tape for each step, or use gradient(), which keeps "
         "it");
  }
  if (!tracks(y)) {
    fail(ErrorCode::state, operation,
         "this tape did not record the value; compute it while the Tape is alive, outside NoGrad, from "
         "tensors that have requires_grad(true)");
  }
  return find_or_add(y);
}

void Tape::backward(const Tensor& loss, const BackwardOptions& options) {
  require(loss.size() == 1, "backward", "expected a scalar, got the shape {}; reduce it, or pass a seed",
          loss.shape());
  backward(loss, ones(loss.shape(), loss.dtype()), options);
}

void Tape::backward(const Tensor& y, const Tensor& seed, const BackwardOptions& options) {
  const int start = recorded_slot("backward", y);
  require_same_dtype("backward", y, seed);
  require(seed.shape() == y.shape(), "backward", "the seed is {}, but the value is {}", seed.shape(),
          y.shape());
  used_ = true;
  recording_.stop();

  detail::Pass pass(*this, false);
  const auto want = [&](int slot) {
    // Not an intermediate, nor a leaf that has been frozen since the forward pass.
    if (slot == none || !slots_[slot].leaf.defined() || !slots_[slot].leaf.requires_grad()) return;
    const Tensor& leaf = slots_[slot].leaf;
    require_unconverted("backward", leaf, slots_[slot].dtype);
    require_unconverted("backward", sparse_grad(leaf).values, slots_[slot].dtype);
    pass.want(slot);
  };
  if (options.only.some) {
    for (const Tensor& leaf : *options.only.some) want(find(leaf));
  } else {
    for (const auto& [identity, slot] : leaves_) want(slot);
  }
  pass.run(start, seed);

  // The leaves change only now, so that an error on the way leaves them as they were.
  for (const auto& [identity, slot] : leaves_) {
    Tensor gradient = pass.take_result(slot);
    pool::Vector<SparseGradient> rows = pass.rows_for(slot);
    if (gradient.defined() || !rows.empty())
      add_to_leaf(slots_[slot].leaf, std::move(gradient), std::move(rows));
  }
  slots_.clear();
  leaves_.clear();
}

std::vector<Tensor> Tape::gradient(const Tensor& y, const std::vector<Tensor>& sources) {
  const int start = recorded_slot("gradient", y);
  if (!gave_gradients_) note_first_gradient();
  const auto refuse_constant = [](size_t source) {
    fail(ErrorCode::state, "gradient",
         "source {} is a constant to this tape; call requires_grad(true) on it before it is used", source);
  };
  detail::Pass pass(*this, options_.higher_order);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!tracks(sources[i]) || (!sources[i].requires_grad() && is_inner_gradient(sources[i])))
      refuse_constant(i);
    const int slot = find(sources[i]);
    if (slot == none) continue;
    require_unconverted("gradient", sources[i], slots_[slot].dtype);
    pass.want(slot);
  }
  pass.run(start, ones(y.shape(), y.dtype()));

  std::vector<Tensor> gradients;
  for (size_t i = 0; i < sources.size(); ++i) {
    const int slot = find(sources[i]);
    Tensor gradient = pass.result(slot);
    if (!gradient.defined() && slot != none && slots_[slot].is_late_leaf) refuse_constant(i);
    gradient = gradient.defined() ? gradient.clone() : zeros(sources[i].shape(), sources[i].dtype());
    if (!options_.higher_order) {
      inputs_.push_back(start);  // the gradient depends on whatever y does
      add_result(gradient, std::make_unique<Barrier>("gradient", Barrier::unrecorded_gradient), 1);
    } else if (!tracks(gradient)) {
      add_result(gradient, nullptr, 0);  // a constant is still this tape's value, and its derivative is zero
    }
    gradients.push_back(std::move(gradient));
  }
  return gradients;
}

}  // namespace xtape
