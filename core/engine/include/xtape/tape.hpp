#pragma once

#include <optional>
#include <unordered_map>

#include <xtape/detail/current_tape.hpp>
#include <xtape/pool.hpp>
#include <xtape/tensor.hpp>

namespace xtape {

namespace detail {
struct Entry;
class Pass;
class Differentiator;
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
  /// Differentiating them takes `higher_order`; to use one as a constant in a loss, `detach` it.
  std::vector<Tensor> gradient(const Tensor& y, const std::vector<Tensor>& sources);

  /// The tape that is recording on this thread, if any.
  static Tape* current() { return detail::Recording::tape(); }
  const TapeOptions& options() const { return options_; }
  /// Whether a gradient would flow to `x` on this tape.
  bool tracks(const Tensor& x) const {
    if (!x.defined()) return false;
    const Tensor::State& state = *x.state_.get();
    return state.tape == serial_ || state.requires_grad || (state.tape > serial_ && is_inner_gradient(x));
  }

 private:
  friend class detail::Pass;
  friend class detail::Differentiator;
  friend class Tensor;
  friend struct Recorder;

  /// A value on the tape: a leaf, or the result of an entry whose inputs are a run of `inputs_`.
  struct Slot {
    explicit Slot(const Tensor& value);
    Shape shape;
    DType dtype;
    /// The leaf became one after operations had been recorded, which may have taken it for a constant.
    bool is_late_leaf = false;
    Tensor leaf;
    std::unique_ptr<detail::Entry> entry;
    int first_input = 0;
    int input_count = 0;
  };
  static constexpr int none = -1;

  template <class Key>
  using SlotMap = std::unordered_map<Key, int, std::hash<Key>, std::equal_to<>,
                                     pool::Allocator<std::pair<const Key, int>>>;

  int find(const Tensor& x) const;
  int find_or_add(const Tensor& x);
  int find_or_add_leaf(const Tensor& x);
  int recorded_slot(const char* operation, const Tensor& y);
  int add_slot(const Tensor& value, std::unique_ptr<detail::Entry> entry, int input_count);
  void add_result(Tensor& out, std::unique_ptr<detail::Entry> entry, int input_count);
  void note_read(const Tensor& x);
  void note_new_leaf(const Tensor& x);
  void note_first_gradient();
  bool is_inner_gradient(const Tensor& x) const;

  TapeOptions options_;
  uint64_t serial_;
  bool used_ = false;
  bool gave_gradients_ = false;
  // For each tape that was opened inside this one, by its serial: where its results of `gradient` begin.
  SlotMap<uint64_t> inner_gradients_;
  pool::Vector<Slot> slots_;
  pool::Vector<int> inputs_;
  // Leaves are looked up here, never marked, so that threads can share parameters.
  SlotMap<const void*> leaves_;
  // While a rule is being recorded: tracked tensors whose numbers it read, and has not since made the
  // input of an operation.
  bool watching_reads_ = false;
  pool::Vector<const void*> escaped_;
  detail::Recording recording_{this};
};

}  // namespace xtape
