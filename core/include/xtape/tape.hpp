#pragma once

#include <optional>
#include <unordered_map>

#include <xtape/pool.hpp>
#include <xtape/tensor.hpp>

namespace xtape {

class Tape;

namespace detail {

/// Makes a tape, or none, the one that records on this thread until the end of a scope.
class Recording {
 public:
  explicit Recording(Tape* tape) : tape_(tape), outer_(innermost_) { innermost_ = this; }
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  static Tape* tape() { return innermost_ ? innermost_->tape_ : nullptr; }
  void stop() { tape_ = nullptr; }

 private:
  static inline thread_local Recording* innermost_ = nullptr;
  Tape* tape_;
  Recording* outer_;
};

struct Entry;
class Pass;

}  // namespace detail

/// Pauses recording on this thread for a scope.
class NoGrad {
  detail::Recording paused_{nullptr};
};

struct TapeOptions {
  /// Record the results of `gradient` too, so that they can be differentiated.
  bool higher_order = false;
  /// Stop at the first operation, forward or backward, that makes a NaN or an infinity.
  bool check_finite = false;
};

/// Some leaves or, by default, all of them.
struct Leaves {
  Leaves() = default;
  Leaves(std::vector<Tensor> some) : some(std::move(some)) {}
  Leaves(std::initializer_list<Tensor> some) : some(some) {}
  std::optional<std::vector<Tensor>> some;
};

struct BackwardOptions {
  /// The leaves that get a gradient.
  Leaves only = {};
};

/// While it lives, records the operations on its thread whose inputs need a gradient.
class Tape {
 public:
  explicit Tape(TapeOptions options = {});
  ~Tape();

  /// Adds the gradient of a scalar into `grad()` of the leaves, and uses up the tape.
  void backward(const Tensor& loss, const BackwardOptions& options = {});
  /// The same for `sum(y * seed)`.
  void backward(const Tensor& y, const Tensor& seed, const BackwardOptions& options = {});
  /// The gradients of `sum(y)` for leaves or intermediates. Keeps the tape and leaves `grad()` alone.
  std::vector<Tensor> gradient(const Tensor& y, const std::vector<Tensor>& sources);

  /// The tape that is recording on this thread, if any.
  static Tape* current() { return detail::Recording::tape(); }
  const TapeOptions& options() const { return options_; }
  /// Whether a gradient would flow to `x` on this tape.
  bool tracks(const Tensor& x) const {
    return x.defined() && (x.state_->tape == serial_ || x.state_->requires_grad);
  }

 private:
  friend class detail::Pass;
  friend class Tensor;
  friend struct Recorder;

  /// A value on the tape: a leaf, or the result of an entry whose inputs are a run of `inputs_`.
  struct Slot {
    explicit Slot(const Tensor& value);
    Shape shape;
    DType dtype;
    Tensor leaf;
    std::unique_ptr<detail::Entry> entry;
    int first_input = 0;
    int input_count = 0;
  };
  static constexpr int none = -1;

  int find(const Tensor& x) const;
  int find_or_add(const Tensor& x);
  int recorded_slot(const char* operation, const Tensor& y);
  void add_input(const Tensor& x);
  void add_result(Tensor& out, std::unique_ptr<detail::Entry> entry, int input_count);
  void note_read(const Tensor& x);

  TapeOptions options_;
  uint64_t serial_;
  bool used_ = false;
  pool::Vector<Slot> slots_;
  pool::Vector<int> inputs_;
  // Leaves are looked up here, never marked, so that threads can share parameters.
  std::unordered_map<const void*, int, std::hash<const void*>, std::equal_to<>,
                     pool::Allocator<std::pair<const void* const, int>>>
      leaves_;
  // While a rule is being recorded: tracked tensors whose numbers it read, and has not since made the
  // input of an operation.
  bool watching_reads_ = false;
  pool::Vector<const void*> escaped_;
  detail::Recording recording_{this};
};

}  // namespace xtape
