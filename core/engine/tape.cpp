#include <atomic>

#include <xtape/detail/internals.hpp>
#include <xtape/ops.hpp>
#include <xtape/record.hpp>

#include "backward.hpp"

// Recording. The way back is in backward.cpp.
namespace xtape {
namespace {

constinit thread_local size_t last_tape_length = 0;  // in inputs, which are seldom fewer than the slots

uint64_t next_tape_serial() {
  static std::atomic<uint64_t> tapes = 0;
  return ++tapes;
}

bool is_among(const Tensor& x, Recorder::Inputs inputs) {
  return std::any_of(inputs.begin(), inputs.end(), [&](const Tensor& input) { return input.is(x); });
}

[[gnu::noinline]] void require_finite(const char* name, const Tensor& out, Recorder::Inputs inputs) {
  if (all_finite(out)) return;
  const bool made_here =
      std::ranges::all_of(inputs, [](const Tensor& x) { return !x.defined() || all_finite(x); });
  fail(ErrorCode::numeric, name, "{} a NaN or an infinity in the forward pass",
       made_here ? "made" : "was given");
}

}  // namespace

Tape::Slot::Slot(const Tensor& value) : shape(value.shape()), dtype(value.dtype()) {}

Tape::Tape(TapeOptions options) : options_(options), serial_(next_tape_serial()) {
  // Steps repeat, so room for as much as this thread's last tape held spares copying the slots as they grow.
  // Beyond the upper bound, a short tape after a long one would hold on to megabytes.
  const size_t expected = std::clamp<size_t>(last_tape_length, 128, 2048);
  slots_.reserve(expected);
  inputs_.reserve(expected);
  leaves_.reserve(32);
}

Tape::~Tape() { last_tape_length = inputs_.size(); }

int Tape::find(const Tensor& x) const {
  if (!tracks(x)) return none;
  if (x.state_->tape == serial_) return x.state_->slot;
  const auto leaf = leaves_.find(x.identity());
  return leaf == leaves_.end() ? none : leaf->second;
}

/// The slot that takes the gradient of a use of `x`: its own, or a barrier if that no longer describes it.
int Tape::find_or_add(const Tensor& x) {
  if (!tracks(x)) return none;
  const auto barrier = [&](const char* operation, const char* reason) __attribute__((noinline, cold)) {
    return add_slot(x, std::make_unique<Barrier>(operation, reason), 0);
  };
  const Tensor::State& state = *x.state_.get();
  if (state.tape == serial_) {
    if (state.recorded_version == static_cast<uint32_t>(state.storage->version)) return state.slot;
    const detail::Entry* const maker = slots_[state.slot].entry.get();
    return barrier(maker ? maker->name : "gradient", Barrier::changed_result);
  }
  if (!state.requires_grad) return barrier("gradient", Barrier::unrecorded_gradient);  // of an inner tape
  const int slot = find_or_add_leaf(x);
  return slots_[slot].dtype == state.dtype ? slot : barrier("convert", Barrier::converted_leaf);
}

[[gnu::always_inline]] inline int Tape::find_or_add_leaf(const Tensor& x) {
  const auto [leaf, is_new] = leaves_.try_emplace(x.identity(), static_cast<int>(slots_.size()));
  if (is_new) slots_.emplace_back(x).leaf = x;
  return leaf->second;
}

/// The entry's inputs are the last `input_count` that were added.
[[gnu::always_inline]] inline int Tape::add_slot(const Tensor& value, std::unique_ptr<detail::Entry> entry,
                                                 int input_count) {
  const int position = static_cast<int>(slots_.size());
  Slot& slot = slots_.emplace_back(value);
  slot.entry = std::move(entry);
  slot.first_input = static_cast<int>(inputs_.size()) - input_count;
  slot.input_count = input_count;
  return position;
}

void Tape::add_result(Tensor& out, std::unique_ptr<detail::Entry> entry, int input_count) {
  // An operation may hand back one of its inputs, and recording must write nothing to those.
  if (!out.state_.unique()) out = detach(out);
  Tensor::State& state = *out.state_.get();
  state.slot = add_slot(out, std::move(entry), input_count);
  state.tape = serial_;
  state.recorded_version = static_cast<uint32_t>(state.storage->version);
}

void Tape::note_read(const Tensor& x) {
  if (watching_reads_ && tracks(x)) escaped_.push_back(x.identity());
}

void Tape::note_new_leaf(const Tensor& x) {
  if (x.state_->tape == serial_) {
    // One of this tape's results: it gets a grad() of its own, and still passes the gradient on.
    leaves_.try_emplace(x.identity(), x.state_->slot);
    slots_[x.state_->slot].leaf = x;
  } else if (!inputs_.empty()) {
    slots_[find_or_add_leaf(x)].is_late_leaf = true;
  }
}

/// What an inner tape records is a constant to the outer ones, but taking its gradients for constants would
/// drop a penalty or a second derivative without a word.
void Tape::note_first_gradient() {
  gave_gradients_ = true;
  for (Tape* outer : recording_.hidden_tapes())
    outer->inner_gradients_.emplace(serial_, static_cast<int>(slots_.size()));
}

[[gnu::noinline]] bool Tape::is_inner_gradient(const Tensor& x) const {
  const auto inner = inner_gradients_.find(x.state_->tape);
  return inner != inner_gradients_.end() && x.state_->slot >= inner->second;
}

bool Recorder::must_record(const Tape& tape, const char* name, const Tensor& out, Inputs inputs) {
  if (out.dtype() == DType::int64) return false;
  if (tape.options_.check_finite) require_finite(name, out, inputs);
  return std::ranges::any_of(inputs, [&](const Tensor& x) { return tape.tracks(x); });
}

void Recorder::add(Tape& tape, const char* name, Tensor& out, std::span<const Saved> saved, Inputs inputs,
                   std::unique_ptr<detail::Entry> entry) {
  detail::Entry& added = *entry;
  added.name = name;
  if (tape.options_.check_finite) added.place = Scope::locate(name);
  for (const Tensor& input : inputs) tape.inputs_.push_back(tape.find_or_add(input));
  if (tape.watching_reads_) {
    for (const Tensor& input : inputs) std::erase(tape.escaped_, input.identity());
  }
  tape.add_result(out, std::move(entry), static_cast<int>(inputs.size()));

  for (size_t i = 0; i < saved.size(); ++i) {
    const Tensor& x = saved[i].tensor;
    if (!x.defined()) continue;
    added.kept[i] = {x, Internals::version(x)};
    added.saved_untracked |= tape.options_.higher_order && !saved[i].is_constant &&
                             x.dtype() != DType::int64 && !tape.tracks(x) && !is_among(x, inputs);
  }
}

}  // namespace xtape
