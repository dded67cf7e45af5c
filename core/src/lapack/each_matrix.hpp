#pragma once

#include <xtape/ops.hpp>
#include <xtape/tape.hpp>

#include "internals.hpp"
#include "lapack.hpp"
#include "loops/parallel.hpp"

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

/// Calls `body(T(), place)` for each matrix that has elements, on as many threads as they are worth.
template <class Body>
void each_matrix(const Tensor& a, Body body) {
  if (a.size() == 0) return;
  // About how many nanoseconds a call to LAPACK takes, and each step of an elimination for each element.
  constexpr double per_call = 200, per_step = 1;
  const int64_t count = batch_of(a).elements();
  const double nanoseconds = per_call * count + per_step * a.size() * std::min(height(a), width(a));
  with_float(a.dtype(),
             [&]<class T>(T) { parallel_each(count, nanoseconds, [&](int64_t i) { body(T(), i); }); });
}

/// For each matrix of b, the place of the matrix of a that broadcasts to it.
inline Tensor places_for(const Tensor& a, const Tensor& b) {
  const Shape batch = batch_of(a);
  const Tensor places = reshape(arange(batch.elements(), DType::int64), batch);
  return batch == batch_of(b) ? places : broadcast_to(places, batch_of(b));
}

}  // namespace xtape::lapack
