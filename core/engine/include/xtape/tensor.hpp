#pragma once

#include <initializer_list>
#include <iterator>
#include <memory>
#include <span>

#include <xtape/detail/shared.hpp>
#include <xtape/error.hpp>
#include <xtape/shape.hpp>

namespace xtape {

template <class T>
concept Number = std::is_arithmetic_v<T>;

/// An xtensor array, view or lazy expression. The members that take one are in <xtape/xtensor.hpp>.
template <class E>
concept Expression = requires {
  typename std::remove_cvref_t<E>::expression_tag;
};

template <class R>
concept NumberRange = !Expression<R> && Number<std::iter_value_t<decltype(std::begin(std::declval<R&>()))>>;

/// The C++ type of the elements of `dtype_of<T>`.
template <class T>
using Stored = std::conditional_t<std::is_integral_v<T>, int64_t,
                                  std::conditional_t<std::is_same_v<T, float>, float, double>>;

class Tensor;

namespace detail {
void require_not_negative(const Tensor& from_unsigned);

/// int64 holds every integer type but the upper half of uint64, which arrives negative.
template <class Source>
void require_unwrapped(const Tensor& converted) {
  if constexpr (std::is_unsigned_v<Source> && sizeof(Source) == sizeof(int64_t))
    require_not_negative(converted);
}
}  // namespace detail

/// A cheap handle to a dense, row-major array. Copies of a handle are the same tensor, and `const`
/// applies to the handle, as it does to a pointer.
class Tensor {
 public:
  /// An undefined tensor.
  Tensor() = default;
  /// Evaluates the expression at once. An rvalue `xt::xarray` is adopted without a copy.
  template <Expression E>
  Tensor(E&& expression);  // NOLINT(bugprone-forwarding-reference-overload): the concept excludes Tensor
  /// Copies a vector, a span or the like.
  template <NumberRange R>
  Tensor(const R& values, const Shape& shape) {
    using T = std::iter_value_t<decltype(std::begin(values))>;
    *this = to_hold(std::size(values), shape, dtype_of<T>);
    std::copy(std::begin(values), std::end(values), static_cast<Stored<T>*>(address()));
    detail::require_unwrapped<T>(*this);
  }
  template <Number T>
  Tensor(std::initializer_list<T> values, const Shape& shape)
      : Tensor(std::span(values.begin(), values.size()), shape) {}
  /// Wraps memory that `owner` keeps alive, without a copy.
  static Tensor adopt(void* data, const Shape& shape, DType dtype, std::shared_ptr<void> owner);

  bool defined() const { return state_.get() != nullptr; }
  /// Whether two handles are the same tensor, as tied parameters are.
  bool is(const Tensor& other) const { return identity() == other.identity(); }
  /// Equal for the handles of one tensor; a key for maps.
  const void* identity() const { return state_.get(); }
  const Shape& shape() const;
  int rank() const { return shape().size(); }
  int64_t size() const;
  DType dtype() const;

  /// One position along the first axis, on the same storage; negative ones count from the end. The result is
  /// const so that `x[i] = y`, which would change nothing, does not compile: write `x[i].assign(y)`.
  const Tensor operator[](int64_t position) const;
  /// A copy of the positions in an int64 tensor.
  const Tensor operator[](const Tensor& positions) const;

  /// The only element.
  double item() const;
  /// A read-only xtensor view that keeps the storage alive.
  template <class T>
  auto array() const;
  /// The elements, in row-major order. T must be the dtype's own type.
  template <class T>
  const T* data() const {
    return static_cast<const T*>(read(dtype_of<T>));
  }
  std::span<const std::byte> bytes() const;
  /// As `data` and `bytes`, for writing: a tape that saved this tensor will refuse to use it.
  template <class T>
  T* mutable_data() const {
    return static_cast<T*>(write(dtype_of<T>));
  }
  std::span<std::byte> mutable_bytes() const;

  /// Overwrites the elements, broadcasting `values`. Never recorded.
  void assign(const Tensor& values) const;
  /// An expression takes this tensor's dtype, since C++ makes `floats * 0.5` double.
  template <Expression E>
  void assign(E&& values) const;
  /// Changes the dtype in place, for every handle and for the gradient. Never recorded.
  void convert(DType dtype) const;

  /// Differentiable copies. `to` returns this same tensor if it has that dtype already.
  Tensor to(DType dtype) const;
  Tensor clone() const;

  /// Whether this is a leaf, which `Tape::backward` gives a gradient.
  bool requires_grad() const;
  Tensor requires_grad(bool required) const&;
  Tensor requires_grad(bool required) &&;
  /// Undefined until a backward pass reaches this tensor.
  Tensor grad() const;
  /// Replaces the gradient; an undefined tensor discards it.
  void set_grad(Tensor gradient) const;
  /// Notes that a module or an optimizer holds this tensor, so that `+=` must not part a handle from it.
  void mark_as_parameter() const;
  /// Whether it needs no gradient because `requires_grad(false)` said so, and not merely by default.
  bool is_frozen() const;
  /// Whether no other handle is this tensor.
  bool is_only_handle() const { return state_.unique(); }
  /// The assignment in `+=` and its kin. E_STATE where it would lose an update to a leaf.
  Tensor& rebind(const char* operation, Tensor result);

 private:
  friend class Tape;
  friend struct Internals;
  struct Storage;
  struct State;

  Tensor(detail::Shared<Storage> storage, void* address, const Shape& shape, int64_t size, DType dtype);
  static Tensor to_hold(size_t count, const Shape& shape, DType dtype);
  [[noreturn]] static void undefined();
  State& state() const {
    if (!defined()) undefined();
    return *state_.get();
  }
  void* address() const;
  const void* read(DType expected) const;
  void* write(DType expected) const;

  detail::Shared<State> state_;
};

struct Tensor::State : detail::Counted {
  State(detail::Shared<Storage> storage, void* address, const Shape& shape, int64_t size, DType dtype);
  ~State();
  static void drop(State* state) noexcept;

  DType dtype;
  bool requires_grad = false;
  bool is_parameter = false;
  bool was_frozen = false;
  void* address;
  int64_t size;
  detail::Shared<Storage> storage;
  Shape shape;

  // Where a tape recorded it: a serial number and a position rather than a pointer, so that a tensor can
  // outlive its tape.
  uint64_t tape = 0;
  int slot = 0;
  uint32_t recorded_version = 0;  // the storage's, at that moment
  // The same for the trace of an export.
  uint64_t trace = 0;
  int trace_node = 0;

  std::atomic<bool> grad_is_locked = false;
  Tensor grad;
  Tensor grad_rows;  // if the gradient is sparse
};

inline const Shape& Tensor::shape() const { return state().shape; }
inline int64_t Tensor::size() const { return state().size; }
inline DType Tensor::dtype() const { return state().dtype; }
inline bool Tensor::requires_grad() const { return state().requires_grad; }
inline void* Tensor::address() const { return state().address; }

/// Uninitialised elements.
Tensor empty(const Shape& shape, DType dtype = DType::float32);
/// The numbers of these are long double, which holds every int64 and every double.
Tensor full(const Shape& shape, long double value, DType dtype = DType::float32);
Tensor zeros(const Shape& shape, DType dtype = DType::float32);
Tensor ones(const Shape& shape, DType dtype = DType::float32);
Tensor arange(long double stop, DType dtype = DType::float32);
Tensor arange(long double start, long double stop, DType dtype = DType::float32);
Tensor arange(long double start, long double stop, long double step, DType dtype = DType::float32);
Tensor linspace(long double first, long double last, int64_t count, DType dtype = DType::float32);

/// The same storage as a constant: no gradient flows through it.
Tensor detach(const Tensor& x);

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace xtape
