#include <xtape/detail/internals.hpp>
#include <xtape/detail/platform.hpp>
#include <xtape/ops.hpp>
#include <xtape/runtime.hpp>
#include <xtape/tape.hpp>

#include "cpu/loops/loops.hpp"

namespace xtape {

using detail::Shared;

Tensor::State::State(Shared<Storage> storage, void* address, const Shape& shape, int64_t size, DType dtype)
    : dtype(dtype), address(address), size(size), storage(std::move(storage)), shape(shape) {}

Tensor::State::~State() = default;

[[gnu::flatten]] void Tensor::State::drop(State* state) noexcept {
  if (state->lose_owner()) delete state;
}

Tensor::Tensor(Shared<Storage> storage, void* address, const Shape& shape, int64_t size, DType dtype)
    : state_(new State(std::move(storage), address, shape, size, dtype)) {}

Tensor Tensor::adopt(void* data, const Shape& shape, DType dtype, std::shared_ptr<void> owner) {
  const int64_t size = shape.elements();
  return {Shared(new Storage(std::move(owner), true)), data, shape, size, dtype};
}

[[gnu::flatten]] Tensor Internals::allocate(const Shape& shape, DType dtype) {
  const int64_t limit = found_once<memory_limit>();
  const int64_t size = shape.empty() ? 1 : shape.elements();
  int64_t bytes = 0;
  require(!__builtin_mul_overflow(size, size_of(dtype), &bytes) && bytes <= limit, "memory",
          "a {} tensor {} is over the memory limit of {} bytes", dtype, shape, limit);
  Shared storage(new Tensor::Storage(bytes));
  void* const address = storage->block;
  return {std::move(storage), address, shape, size, dtype};
}

Tensor empty(const Shape& shape, DType dtype) { return Internals::allocate(shape, dtype); }

Tensor Internals::view(const Tensor& x, const Shape& shape) {
  if (tracing()) return trace::view(x, shape);
  const Tensor::State& source = x.state();
  return {source.storage, source.address, shape, source.size, source.dtype};
}

Tensor Internals::view(const Tensor& x, int64_t first, const Shape& shape) {
  return {x.state().storage, raw<std::byte>(x) + first * size_of(x.dtype()), shape, shape.elements(),
          x.dtype()};
}

Tensor Internals::break_off(const std::shared_ptr<Tensor>& whole, int64_t first, const Shape& shape) {
  const DType dtype = whole->dtype();
  return {Shared(new Tensor::Storage(whole, false)), raw<std::byte>(*whole) + first * size_of(dtype), shape,
          shape.elements(), dtype};
}

Tensor Tensor::to_hold(size_t count, const Shape& shape, DType dtype) {
  require(static_cast<int64_t>(count) == shape.elements(), "Tensor",
          "the shape {} takes {} values, but {} came", shape, shape.elements(), count);
  return empty(shape, dtype);
}

void detail::require_not_negative(const Tensor& from_unsigned) {
  for (const int64_t value : std::span(raw<int64_t>(from_unsigned), from_unsigned.size())) {
    require(value >= 0, "Tensor", "{} does not fit in int64", static_cast<uint64_t>(value));
  }
}

void Tensor::undefined() {
  fail(ErrorCode::constraint, "Tensor",
       "this tensor is undefined, as a grad() is until a backward pass reaches it");
}

const void* Tensor::read(DType expected) const {
  require(dtype() == expected, "Tensor", "asked for {} elements of a {} tensor; convert it with to()",
          expected, dtype());
  if (Tape* tape = Tape::current()) tape->note_read(*this);
  return Internals::address(*this);
}

void* Tensor::write(DType expected) const {
  read(expected);
  ++state().storage->version;
  return address();
}

std::span<const std::byte> Tensor::bytes() const {
  return {static_cast<const std::byte*>(read(dtype())), static_cast<size_t>(size() * size_of(dtype()))};
}

std::span<std::byte> Tensor::mutable_bytes() const {
  return {static_cast<std::byte*>(write(dtype())), bytes().size()};
}

double Tensor::item() const {
  require(size() == 1, "item", "expected one element, got the shape {}", shape());
  if (trace::follows(*this)) trace::refuse("item", "the number would stay what it is for the example");
  return with_type(dtype(), [&]<class T>(T) { return static_cast<double>(*data<T>()); });
}

void Tensor::assign(const Tensor& values) const {
  require_same_dtype("assign", *this, values);
  require(broadcasts_to(values.shape(), shape()), "assign", "cannot assign {} to {}", values.shape(),
          shape());
  write(dtype());
  // Views of one storage may overlap.
  const Tensor source = Internals::share_storage(*this, values) ? detach(values).clone() : values;
  zip_into(*this, kernels::Zip::copy, {&source});
}

void Tensor::convert(DType dtype) const {
  if (dtype == this->dtype()) return;
  require(dtype != DType::int64 || !requires_grad(), "convert", "an int64 tensor cannot have a gradient");
  const NoGrad paused;
  const Tensor converted = to(dtype);
  State& own = state();
  if (own.grad.defined()) own.grad = own.grad.to(dtype);
  converted.state_->storage->version = own.storage->version + 1;
  own.storage = converted.state_->storage;
  own.address = converted.address();
  own.dtype = dtype;
}

Tensor Tensor::requires_grad(bool required) const& {
  if (required) require_float("requires_grad", *this);
  if (!required) state().was_frozen = true;
  if (required == requires_grad()) return *this;
  state().requires_grad = required;
  if (Tape* tape = Tape::current(); tape && required) tape->note_new_leaf(*this);
  return *this;
}

Tensor Tensor::requires_grad(bool required) && {
  // A temporary that nothing else holds is new: no tape can have taken it for a constant.
  std::optional<NoGrad> unnoted;
  if (Tape::current() && state().tape == 0 && state_.unique()) unnoted.emplace();
  return std::as_const(*this).requires_grad(required);
}

void Tensor::mark_as_parameter() const { state().is_parameter = true; }

bool Tensor::is_frozen() const { return state().was_frozen && !requires_grad(); }

Tensor& Tensor::rebind(const char* operation, Tensor result) {
  // In a forward pass, `h = x; h += y` is a step of the computation. At any other time, and on a parameter,
  // it is meant as an update, which the leaf would never see.
  const Tape* const tape = Tape::current();
  const bool in_forward_pass = tape && !tape->gave_gradients_;
  if (state().is_parameter || (requires_grad() && !in_forward_pass)) {
    fail(ErrorCode::state, operation,
         "this makes a new tensor, and would leave the {0} {1} as it was; write p.assign(p {2} x) to change "
         "it, or h = h {2} x to compute from it",
         state().is_parameter ? "parameter" : "leaf", shape(), operation[0]);
  }
  return *this = std::move(result);
}

Tensor detach(const Tensor& x) { return Internals::view(x, x.shape()); }

}  // namespace xtape
