#include <xtape/ops.hpp>
#include <xtape/runtime.hpp>
#include <xtape/tape.hpp>

#include "internals.hpp"
#include "loops/strided.hpp"

namespace xtape {

namespace {

template <class T, class... Arguments>
std::shared_ptr<T> make_pooled(Arguments&&... arguments) {
  return std::allocate_shared<T>(pool::Allocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace

Tensor Tensor::adopt(void* data, const Shape& shape, DType dtype, std::shared_ptr<void> owner) {
  Tensor tensor;
  tensor.state_ =
      make_pooled<State>(make_pooled<Storage>(std::move(owner)), data, shape, shape.elements(), dtype);
  return tensor;
}

Tensor Internals::allocate(const Shape& shape, DType dtype) {
  static const auto limit = static_cast<double>(memory_limit());
  const int64_t size = shape.elements();
  require(1.0 * size * size_of(dtype) <= limit, "memory",
          "a {} tensor {} is over the memory limit of {:.0f} bytes", dtype, shape, limit);
  auto storage = make_pooled<Tensor::Storage>(size * size_of(dtype));
  void* const address = storage->block;
  Tensor tensor;
  tensor.state_ = make_pooled<Tensor::State>(std::move(storage), address, shape, size, dtype);
  return tensor;
}

Tensor Internals::view(const Tensor& x, const Shape& shape) {
  const Tensor::State& source = x.state();
  Tensor view;
  view.state_ = make_pooled<Tensor::State>(source.storage, source.address, shape, source.size, source.dtype);
  return view;
}

Tensor Tensor::to_hold(size_t count, const Shape& shape, DType dtype) {
  require(static_cast<int64_t>(count) == shape.elements(), "Tensor",
          "the shape {} takes {} values, but {} came", shape, shape.elements(), count);
  return empty(shape, dtype);
}

void Tensor::undefined() {
  fail(ErrorCode::constraint, "Tensor",
       "this tensor is undefined, as a grad() is until a backward pass reaches it");
}

const void* Tensor::read(DType expected) const {
  require(dtype() == expected, "Tensor", "asked for {} elements of a {} tensor; convert it with to()",
          expected, dtype());
  if (Tape* tape = Tape::current()) tape->note_read(*this);
  return address();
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
  return with_type(dtype(), [&]<class T>(T) { return static_cast<double>(*data<T>()); });
}

void Tensor::assign(const Tensor& values) const {
  require_same_dtype("assign", *this, values);
  require(broadcasts_to(values.shape(), shape()), "assign", "cannot assign {} to {}", values.shape(),
          shape());
  write(dtype());
  if (values.address() != address()) zip_into(*this, kernels::Zip::copy, {&values});
}

void Tensor::convert(DType dtype) const {
  if (dtype == this->dtype()) return;
  require(dtype != DType::int64 || !requires_grad(), "convert", "an int64 tensor cannot have a gradient");
  const NoGrad paused;
  const Tensor converted = to(dtype);
  State& own = state();
  own.grad = own.grad.defined() ? own.grad.to(dtype) : Tensor();
  converted.state_->storage->version = own.storage->version + 1;
  own.storage = converted.state_->storage;
  own.address = converted.address();
  own.dtype = dtype;
}

Tensor Tensor::requires_grad(bool required) const {
  if (required) require_float("requires_grad", *this);
  state().requires_grad = required;
  return *this;
}

void Tensor::set_grad(Tensor gradient) const {
  if (gradient.defined()) {
    require_same_dtype("set_grad", *this, gradient);
    require(gradient.shape() == shape(), "set_grad", "the gradient is {}, but the tensor is {}",
            gradient.shape(), shape());
    // As a view, a gradient cannot hold on to its own tensor.
    if (gradient.state_.use_count() > 1) gradient = detach(gradient);
  }
  state().grad = std::move(gradient);
}

Tensor detach(const Tensor& x) { return Internals::view(x, x.shape()); }

}  // namespace xtape
