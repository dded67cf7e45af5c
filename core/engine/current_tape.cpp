#include <utility>

#include <xtape/detail/current_tape.hpp>
#include <xtape/detail/internals.hpp>
#include <xtape/detail/platform.hpp>

namespace xtape::detail {
namespace {

void abandon(Recording::Link* link) {
  if (link->abandoned.exchange(true)) delete link;
}

}  // namespace

/// Lets go of the recordings that outlive their thread.
struct Recording::ThreadEnd {
  ~ThreadEnd() {
    while (innermost_) abandon(std::exchange(innermost_, innermost_->outer));
  }
};

Recording::Recording(Tape* tape) {
  if (tape && tracing()) trace::refuse("Tape", "gradients are taken during the call");
  OfThisThread<ThreadEnd>::get();
  forget_abandoned();
  innermost_ = link_ = new Link(tape, innermost_);
}

Recording::~Recording() {
  Link** place = &innermost_;
  while (*place && *place != link_) place = &(*place)->outer;
  if (*place) {
    *place = link_->outer;
    delete link_;
  } else {  // it is in another thread's list
    stop();
    abandon(link_);
  }
}

pool::Vector<Tape*> Recording::hidden_tapes() const {
  forget_abandoned();
  const Link* link = innermost_;
  while (link && link != link_) link = link->outer;
  pool::Vector<Tape*> hidden;
  for (link = link ? link->outer : nullptr; link && link->tape; link = link->outer)
    hidden.push_back(link->tape);
  return hidden;
}

void Recording::forget_abandoned() {
  for (Link** place = &innermost_; *place;) {
    if ((*place)->abandoned) {
      delete std::exchange(*place, (*place)->outer);
    } else {
      place = &(*place)->outer;
    }
  }
}

[[gnu::noinline]] Tape* Recording::tape_behind_abandoned() {
  forget_abandoned();
  return innermost_ ? innermost_->tape.load() : nullptr;
}

}  // namespace xtape::detail
