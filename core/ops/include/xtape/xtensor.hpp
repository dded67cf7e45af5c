#pragma once

// Tensor to and from xtensor. xtensor 0.26 moved its headers into folders.
#if __has_include(<xtensor/containers/xarray.hpp>)
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#include <xtensor/core/xnoalias.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xarray.hpp>
#include <xtensor/xnoalias.hpp>
#endif

#include <xtape/check.hpp>
#include <xtape/pool.hpp>
#include <xtape/tensor.hpp>

/// xtensor's operators and functions take anything beside an expression for a number. Without their return
/// type they drop out when one argument is a Tensor, and `tensor + xarray` finds xtape's.
template <class Functor, class... Arguments>
requires(std::same_as<std::remove_cvref_t<Arguments>, xtape::Tensor> ||
         ...) struct xt::detail::xfunction_type<Functor, Arguments...> {
};

namespace xtape {
namespace detail {

/// An xtensor array on a tensor's elements, which `owner` keeps alive. It never calls malloc once the pool is
/// warm.
template <class T>
auto adapt(T* elements, const Tensor& owner) {
  using Extents = xt::svector<size_t, Shape::max_rank>;
  return xt::adapt_smart_ptr<xt::layout_type::row_major>(
      std::move(elements), Extents(owner.shape().begin(), owner.shape().end()),
      std::allocate_shared<Tensor>(pool::Allocator<Tensor>(), detach(owner)));
}

/// Evaluates an expression into a new tensor: of int64 if its values are integers, and otherwise of `Float`.
template <class Float, Expression E>
Tensor evaluated(const E& expression) {
  using Source = std::remove_cv_t<typename E::value_type>;
  using T = std::conditional_t<std::is_integral_v<Source>, int64_t, Float>;
  Tensor out = empty(Shape(expression.shape().begin(), expression.shape().end()), dtype_of<T>);
  if (out.size() == 0) return out;
  auto target = adapt(out.mutable_data<T>(), out);
  xt::noalias(target) = expression;
  require_unwrapped<Source>(out);
  return out;
}

template <class Float, Number T>
Tensor evaluated(T number) {
  return evaluated<Float>(xt::xarray<T>(number));
}

template <class T, class Function, class... Tensors>
Tensor compute_as(Function& function, const Tensors&... tensors) {
  using Float = std::conditional_t<std::is_integral_v<T>, double, T>;
  // A lazy result refers to the arrays, so they must outlive its evaluation.
  return [&](const auto&... arrays) {
    return evaluated<Float>(function(arrays...));
  }(tensors.template array<T>()...);
}

}  // namespace detail

/// Calls `function` with read-only xtensor arrays on the tensors' own memory, and evaluates the expression
/// that it returns. Nothing is recorded: add `record` to make an operation.
///
///     Tensor out = compute([](auto& a, auto& b) { return xt::hypot(a, b); }, x, y);
///
/// The tensors share one dtype, which a floating result takes; an integer or bool result is int64. The
/// function is compiled for all three element types, or for those named, as in `compute<float, double>(...)`.
template <class... Types, class Function, std::convertible_to<Tensor>... More>
Tensor compute(Function&& function, const Tensor& first, const More&... more) {
  if constexpr (sizeof...(Types) == 0) {
    return compute<float, double, int64_t>(function, first, more...);
  } else if constexpr (!(std::same_as<More, Tensor> && ...)) {
    return compute<Types...>(function, first, Tensor(more)...);
  } else {
    for (const DType dtype : {first.dtype(), more.dtype()...}) {
      require(dtype == first.dtype(), "compute", "cannot mix {} with {}; convert one with to()",
              first.dtype(), dtype);
    }
    Tensor out;
    ((out = first.dtype() == dtype_of<Types> ? detail::compute_as<Types>(function, first, more...) : out),
     ...);
    require(out.defined(), "compute", "the function does not take {}; convert it with to()", first.dtype());
    return out;
  }
}

template <Expression E>
Tensor::Tensor(E&& expression) {  // NOLINT(bugprone-forwarding-reference-overload)
  using Source = std::remove_cv_t<typename std::remove_cvref_t<E>::value_type>;
  using Array = xt::xarray<Stored<Source>, xt::layout_type::row_major>;
  if constexpr (std::is_same_v<E, Array>) {
    auto owner = std::make_shared<Array>(std::forward<E>(expression));
    *this =
        adopt(owner->data(), Shape(owner->shape().begin(), owner->shape().end()), dtype_of<Source>, owner);
  } else {
    *this = detail::evaluated<Stored<Source>>(expression);
  }
}

template <class T>
auto Tensor::array() const {
  static_assert(std::is_same_v<T, Stored<T>>, "a tensor's elements are float, double or int64_t");
  return detail::adapt(data<T>(), *this);
}

template <Expression E>
void Tensor::assign(E&& values) const {
  const Tensor evaluated(std::forward<E>(values));
  assign(dtype() == DType::int64 ? evaluated : evaluated.to(dtype()));
}

}  // namespace xtape
