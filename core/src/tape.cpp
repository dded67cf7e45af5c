#include <atomic>

#include <xtape/ops.hpp>
#include <xtape/record.hpp>

#include "internals.hpp"

// Recording. The way back is in backward.cpp.
namespace xtape {
namespace {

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

detail::Recording::~Recording() {
  // Nearly always the innermost, but a tape held by a smart pointer may end before a later one.
  Recording** link = &innermost_;
  while (*link && *link != this) link = &(*link)->outer_;
  if (*link) *link = outer_;
}

Tape::Slot::Slot(const Tensor& value) : shape(value.shape()), dtype(value.dtype()) {}

Tape::Tape(TapeOptions options) : options_(options), serial_(next_tape_serial()) {
  slots_.reserve(64);
  inputs_.reserve(128);
  leaves_.reserve(32);
}

Tape::~Tape() = default;

int Tape::find(const Tensor& x) const {
  if (!tracks(x)) return none;
  if (x.state_->tape == serial_) return x.state_->slot;
  const auto leaf = leaves_.find(x.identity());
  return leaf == leaves_.end() ? none : leaf->second;
}

int Tape::find_or_add(const Tensor& x) {
  if (!tracks(x)) return none;
  if (x.state_->tape == serial_) return x.state_->slot;
  const auto [leaf, is_new] = leaves_.try_emplace(x.identity(), static_cast<int>(slots_.size()));
  if (is_new) slots_.emplace_back(x).leaf = x;
  return leaf->second;
}

void Tape::add_input(const Tensor& x) {
  inputs_.push_back(find_or_add(x));
  if (watching_reads_) std::erase(escaped_, x.identity());
}

void Tape::add_result(Tensor& out, std::unique_ptr<detail::Entry> entry, int input_count) {
  // An operation may hand back one of its inputs, and recording must write nothing to those.
  if (!out.state_.unique()) out = detach(out);
  out.state_->tape = serial_;
  out.state_->slot = static_cast<int>(slots_.size());
  Slot& slot = slots_.emplace_back(out);
  slot.entry = std::move(entry);
  slot.first_input = static_cast<int>(inputs_.size()) - input_count;
  slot.input_count = input_count;
}

void Tape::note_read(const Tensor& x) {
  if (watching_reads_ && tracks(x)) escaped_.push_back(x.identity());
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
  for (const Tensor& input : inputs) tape.add_input(input);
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
