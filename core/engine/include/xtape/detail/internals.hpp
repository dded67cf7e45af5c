#pragma once

#include <bitset>
#include <thread>
#include <utility>

#include <xtape/check.hpp>
#include <xtape/detail/tracing.hpp>
#include <xtape/pool.hpp>
#include <xtape/tape.hpp>

// What xtape's own operations may do to a tensor, and the checks of arguments that they share.
namespace xtape {

using detail::divide_up, detail::with_float, detail::with_type;

/// The elements' owner: a few bytes of its own, a block from the pool, or whatever was adopted.
struct Tensor::Storage : detail::Counted {
  explicit Storage(size_t bytes)
      : block(bytes > sizeof(few) ? pool::allocate(bytes) : few), block_bytes(bytes) {}
  Storage(std::shared_ptr<void> owner, bool foreign) : foreign(foreign), adopted(std::move(owner)) {}
  ~Storage() {
    if (block != few) pool::release(block, block_bytes);
  }
  static void drop(Storage* storage) {
    if (storage->lose_owner()) delete storage;
  }

  bool foreign = false;  // others may see the elements
  alignas(8) std::byte few[8];
  void* block = few;
  size_t block_bytes = 0;
  std::shared_ptr<void> adopted;
  uint64_t version = 0;
};

struct Internals {
  /// The elements, with no check of the type, and without counting as a change or as a read by the user.
  [[gnu::always_inline]] static void* address(const Tensor& x) {
    const Tensor::State& state = x.state();
    if (state.trace != 0) trace::note_read(x);
    return state.address;
  }
  static uint64_t& trace_of(const Tensor& x) { return x.state().trace; }
  static int& trace_node_of(const Tensor& x) { return x.state().trace_node; }
  static Tensor allocate(const Shape& shape, DType dtype);
  /// A new, untracked tensor on the same storage.
  static Tensor view(const Tensor& x, const Shape& shape);
  /// The same on the elements from `first` on.
  static Tensor view(const Tensor& x, int64_t first, const Shape& shape);
  /// A run of the elements of `whole`, as a tensor with no other owner. Nothing else may use that run again.
  static Tensor break_off(const std::shared_ptr<Tensor>& whole, int64_t first, const Shape& shape);
  /// Rises with each change to the elements.
  static uint64_t version(const Tensor& x) { return x.state().storage->version; }
  /// Calls `use(grad, grad_rows)` while no other thread can reach the tensor's gradient, since tapes on
  /// several threads may add into one leaf. A wait is rare and short, and a mutex would make every tensor
  /// larger.
  template <class Use>
  static auto with_grad(const Tensor& x, Use use) {
    Tensor::State& state = x.state();
    while (state.grad_is_locked.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
    const auto unlock = [](std::atomic<bool>* locked) { locked->store(false, std::memory_order_release); };
    const std::unique_ptr<std::atomic<bool>, decltype(unlock)> held(&state.grad_is_locked, unlock);
    return use(state.grad, state.grad_rows);
  }
  static bool share_storage(const Tensor& a, const Tensor& b) {
    return a.state().storage.get() == b.state().storage.get();
  }
  static bool has_views(const Tensor& x) { return !x.state().storage.unique() || x.state().storage->foreign; }
  /// Whether no other handle or view can see the elements.
  static bool is_sole_owner(const Tensor& x) { return x.state_.unique() && !has_views(x); }
};

/// Null for an undefined tensor.
template <class T>
T* raw(const Tensor& x) {
  return x.defined() ? static_cast<T*>(Internals::address(x)) : nullptr;
}

/// The start of a row along the last axis; null for an undefined tensor.
template <class T>
T* row_at(const Tensor& x, int64_t row) {
  return x.defined() ? raw<T>(x) + row * x.shape().back() : nullptr;
}

/// Up to `most` elements from `first` on, as a vector. It shares nothing with `x` but the memory, so threads
/// may each take a piece, and `x` must outlive them.
inline Tensor piece_of(const Tensor& x, int64_t first, int64_t most) {
  return Tensor::adopt(raw<std::byte>(x) + first * size_of(x.dtype()), {std::min(most, x.size() - first)},
                       x.dtype(), nullptr);
}

inline void require_float(const char* operation, const Tensor& x) {
  if (x.dtype() != DType::int64) return;
  fail(ErrorCode::constraint, operation,
       "expected float32 or float64, got int64, which is for indices and labels; convert it with to()");
}

/// Passes an undefined `b`, such as an absent bias.
inline void require_same_dtype(const char* operation, const Tensor& a, const Tensor& b) {
  if (!b.defined() || a.dtype() == b.dtype()) return;
  fail(ErrorCode::constraint, operation, "cannot mix {} with {}; convert one with to()", a.dtype(),
       b.dtype());
}

/// `index` must be int64, with every element from 0 up to but excluding `count`.
void require_indices(const char* operation, const Tensor& index, int64_t count, const char* noun);

/// A rank-0 tensor. A fraction as int64 is an error.
Tensor scalar(const char* operation, long double number, DType dtype);

using AxisSet = std::bitset<Shape::max_rank>;
/// An axis of `shape`, or of a shape `extra` axes longer, counted from the front.
int resolve_axis(const char* operation, int64_t axis, const Shape& shape, int extra = 0);
/// No axes means all.
AxisSet resolve_axes(const char* operation, const Axes& axes, const Shape& shape);
Shape broadcast_shape(const char* operation, const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

/// The product of the extents from `first` up to but excluding `last`.
inline int64_t extent_between(const Shape& shape, int first, int last) {
  int64_t product = 1;
  for (int axis = first; axis < last; ++axis) product *= shape[axis];
  return product;
}
/// The axes of `front`, then those of `back`.
inline Shape joined(Shape front, const Shape& back) {
  for (const int64_t extent : back) front.push_back(extent);
  return front;
}

inline Shape all_but_last(const Shape& shape, int count = 1) { return {shape.begin(), shape.end() - count}; }

/// How many rows there are if the last axis is the row.
inline int64_t rows_of(const Tensor& x) { return extent_between(x.shape(), 0, x.rank() - 1); }

}  // namespace xtape
