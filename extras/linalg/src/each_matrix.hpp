#pragma once

#include <xtape/detail/internals.hpp>
#include <xtape/detail/sharing.hpp>
#include <xtape/ops.hpp>
#include <xtape/tape.hpp>

#include "lapack.hpp"

// Getting at the matrices of a batch.
namespace xtape::lapack {

inline int height(const Tensor& a) { return static_cast<int>(a.shape()[-2]); }
inline int width(const Tensor& a) { return static_cast<int>(a.shape()[-1]); }

template <class T>
T* matrix_at(const Tensor& a, int64_t place) {
  return raw<T>(a) + place * a.shape()[-2] * a.shape()[-1];
}

/// LAPACK's integers have 32 bits, so each int64 element of `pivots` has room to spare.
inline int* pivots_at(const Lu& lu, int64_t place) { return raw<int>(lu.pivots) + place * width(lu.factors); }

/// An unrecorded copy with each matrix transposed. LAPACK stores by columns, so this leads there and back.
inline Tensor flipped(const Tensor& a) {
  const NoGrad paused;
  const Tensor copy = transpose(a);
  return Internals::is_sole_owner(copy) ? copy : copy.clone();
}

/// While one lives, OpenBLAS runs each call on the caller's thread. Otherwise it wakes its own even for ten
/// rows, and they fight xtape's for the cores. Other libraries are left alone.
struct OneBlasThread {
  OneBlasThread();
  ~OneBlasThread();
  OneBlasThread(const OneBlasThread&) = delete;
};

/// Calls `body(T(), place)` for each matrix that has elements. Small ones are shared among xtape's threads,
/// and large ones are left to the library's, one after another. The shape alone decides, so that the bits do
/// not depend on xtape's thread count.
template <class Body>
void each_matrix(const Tensor& a, Body body) {
  if (a.size() == 0) return;
  // About how many nanoseconds a call to LAPACK takes, and each step of an elimination for each element.
  constexpr double per_call = 200, per_step = 1;
  constexpr double most_steps_on_one_thread = 512 * 512 * 512;  // where two of OpenBLAS's begin to beat one
  const int64_t count = batch_of(a).elements();
  const double steps = 1.0 * height(a) * width(a) * std::min(height(a), width(a));
  const auto each = [&](double nanoseconds) {
    with_float(a.dtype(),
               [&]<class T>(T) { share_each(count, nanoseconds, [&](int64_t i) { body(T(), i); }); });
  };
  if (steps > most_steps_on_one_thread) return each(0);
  const OneBlasThread one;
  each(count * (per_call + per_step * steps));
}

/// For each matrix of b, the place of the matrix of a that broadcasts to it.
inline Tensor places_for(const Tensor& a, const Tensor& b) {
  const Shape batch = batch_of(a);
  const Tensor places = reshape(arange(batch.elements(), DType::int64), batch);
  return batch == batch_of(b) ? places : broadcast_to(places, batch_of(b));
}

}  // namespace xtape::lapack
