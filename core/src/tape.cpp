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

}  // namespace

detail::Recording::~Recording() {
  // Nearly always the innermost, but a tape held by a smart pointer may end before a later one.
  Recording** link = &innermost_;
  while (*link && *link != this) link = &(*link)->outer_;
  if (*link) *link = outer_;
}

Tape::Tape(TapeOptions options) : options_(options), serial_(next_tape_serial()) {
  slots_.reserve(64);
  inputs_.reserve(128);
}

Tape::~Tape() = default;

int Tape::find(const Tensor& x) const {
  if (!tracks(x)) return none;
  if (x.state_->tape == serial_) return x.state_->slot;
  const auto leaf = leaves_.find(x.identity());
  return leaf == leaves_.end() ? none : leaf->second;
}

int Tape::find_or_add(const Tensor& x) {
  if (!tracks(x) || x.state_->tape == serial_) return find(x);
  const auto [leaf, is_new] = leaves_.try_emplace(x.identity(), static_cast<int>(slots_.size()));
  if (is_new) slots_.push_back({.shape = x.shape(), .dtype = x.dtype(), .leaf = x});
  return leaf->second;
}

void Tape::add_input(const Tensor& x) {
  inputs_.push_back(find_or_add(x));
  if (watching_reads_) std::erase(escaped_, x.identity());
}

void Tape::add_result(Tensor& out, std::shared_ptr<detail::Entry> entry, int input_count) {
  // An operation may hand back one of its inputs, and recording must write nothing to those.
  if (out.state_.use_count() > 1) out = detach(out);
  out.state_->tape = serial_;
  out.state_->slot = static_cast<int>(slots_.size());
  slots_.push_back({.shape = out.shape(),
                    .dtype = out.dtype(),
                    .entry = std::move(entry),
                    .first_input = static_cast<int>(inputs_.size()) - input_count,
                    .input_count = input_count});
}

void Tape::note_read(const Tensor& x) {
  if (watching_reads_ && tracks(x)) escaped_.push_back(x.identity());
}

Tape* Recorder::tape_for(const char* name, const Tensor& out, Inputs inputs) {
  Tape* tape = Tape::current();
  if (!tape || out.dtype() == DType::int64) return nullptr;
  if (tape->options_.check_finite && !all_finite(out)) {
    const bool made_here = std::all_of(inputs.begin(), inputs.end(),
                                       [](const Tensor& x) { return !x.defined() || all_finite(x); });
    fail(ErrorCode::numeric, name, "{} a NaN or an infinity in the forward pass",
         made_here ? "made" : "was given");
  }
  const bool needed =
      std::any_of(inputs.begin(), inputs.end(), [&](const Tensor& x) { return tape->tracks(x); });
  return needed ? tape : nullptr;
}

void Recorder::add(Tape& tape, const char* name, Tensor& out, std::span<const Saved> saved, Inputs inputs,
                   std::shared_ptr<detail::Entry> entry) {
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
