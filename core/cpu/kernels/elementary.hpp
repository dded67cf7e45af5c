#pragma once

#include "functions.hpp"

// Functions of one number that no network spends its time in. Unlike a formula, each gives only its value.
namespace xtape::kernels::XTAPE_SET {
namespace {

template <class T, class Function>
void each_register(int64_t count, const T* x, T* out, Function function) {
  each_vector<T>(count,
                 [&](int64_t i, auto io) { io.store(out + i, Vec<T>::apply(function, io.load(x + i))); });
}

/// xsimd's overflows too early. Above 40 the 1 is lost in rounding anyway.
template <class T>
Batch<T> exp_less_one(Batch<T> x) {
  const auto large = x > Batch<T>(40);
  if (xsimd::none(large)) return xsimd::expm1(x);
  Vec<T> same;
  same.part[0] = x;
  return xsimd::select(large, exp(same).part[0], xsimd::expm1(x));
}

template <class T>
void elementary(Elementary function, int64_t count, const T* x, T* out) {
  using B = Batch<T>;
  const auto inlined = [&](auto short_function) { each_register(count, x, out, short_function); };
  // The long functions share one loop, to keep the library small.
  const auto called = [&](B (*long_function)(B)) { each_register(count, x, out, long_function); };
  // clang-format off
  switch (function) {
    case Elementary::floor: return inlined([](B v) { return xsimd::floor(v); });
    case Elementary::ceil: return inlined([](B v) { return xsimd::ceil(v); });
    case Elementary::round: return inlined([](B v) { return xsimd::nearbyint(v); });
    case Elementary::trunc: return inlined([](B v) { return xsimd::trunc(v); });
    case Elementary::sign:
      return inlined([](B v) { return xsimd::select(v > B(0), B(1), xsimd::select(v < B(0), B(-1), B(0))); });
    case Elementary::expm1: return called(exp_less_one<T>);
    case Elementary::tan: return called([](B v) { return xsimd::tan(v); });
    case Elementary::asin: return called([](B v) { return xsimd::asin(v); });
    case Elementary::acos: return called([](B v) { return xsimd::acos(v); });
    case Elementary::atan: return called([](B v) { return xsimd::atan(v); });
    case Elementary::sinh: return called([](B v) { return xsimd::sinh(v); });
    case Elementary::cosh: return called([](B v) { return xsimd::cosh(v); });
  }
  // clang-format on
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
