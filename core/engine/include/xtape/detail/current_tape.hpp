#pragma once

#include <atomic>

#include <xtape/pool.hpp>

// Which tape records on this thread.
namespace xtape {

class Tape;

namespace detail {

/// Makes a tape, or none, the one that records on this thread for as long as it lives. It may end out of
/// order, or on another thread, as one held by a smart pointer can.
class Recording {
 public:
  /// Each thread has a list of these, from its innermost recording outwards, and only it changes the list.
  struct Link : pool::Object {
    Link(Tape* tape, Link* outer) : tape(tape), outer(outer) {}
    std::atomic<Tape*> tape;
    /// Set by a recording that ends on another thread, or by a thread that ends before its recording.
    /// Whichever of the two comes second deletes the link.
    std::atomic<bool> abandoned = false;
    Link* outer;
  };

  explicit Recording(Tape* tape);
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  static Tape* tape() {
    if (!innermost_) return nullptr;
    Tape* const tape = innermost_->tape.load(std::memory_order_relaxed);
    return tape || !innermost_->abandoned ? tape : tape_behind_abandoned();
  }
  void stop() { link_->tape.store(nullptr, std::memory_order_relaxed); }
  /// The tapes on this thread that would be recording but for this one.
  pool::Vector<Tape*> hidden_tapes() const;

 private:
  struct ThreadEnd;
  static void forget_abandoned();
  static Tape* tape_behind_abandoned();

  static inline thread_local Link* innermost_ = nullptr;
  Link* link_;
};

}  // namespace detail

}  // namespace xtape
