#pragma once

// Tensor to and from xtensor. xtensor 0.26 moved its headers into folders.
#if __has_include(<xtensor/containers/xarray.hpp>)
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xarray.hpp>
#endif

#include <xtape/tensor.hpp>

namespace xtape {

template <Expression E>
Tensor::Tensor(E&& expression) {  // NOLINT(bugprone-forwarding-reference-overload)
  using T = Stored<std::remove_cv_t<typename std::remove_cvref_t<E>::value_type>>;
  auto owner = std::make_shared<xt::xarray<T, xt::layout_type::row_major>>(std::forward<E>(expression));
  *this = adopt(owner->data(), Shape(owner->shape().begin(), owner->shape().end()), dtype_of<T>, owner);
}

template <class T>
auto Tensor::array() const {
  static_assert(std::is_same_v<T, Stored<T>>, "a tensor's elements are float, double or int64_t");
  const std::vector<size_t> extents(shape().begin(), shape().end());
  return xt::adapt_smart_ptr<xt::layout_type::row_major>(data<T>(), extents,
                                                         std::make_shared<Tensor>(detach(*this)));
}

template <Expression E>
void Tensor::assign(E&& values) const {
  const Tensor evaluated(std::forward<E>(values));
  assign(dtype() == DType::int64 ? evaluated : evaluated.to(dtype()));
}

}  // namespace xtape
