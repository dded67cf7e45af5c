#include <cmath>

#include <xtape/ops.hpp>
#include <xtape/tape.hpp>
#include <xtape/update.hpp>

#include "common.hpp"

namespace xtape {
namespace {

void check_update(const char* name, const Tensor& parameter, std::initializer_list<const Tensor*> others) {
  require_float(name, parameter);
  for (const Tensor* other : others) {
    require_same_dtype(name, parameter, *other);
    require(other->shape() == parameter.shape(), name, "a parameter {} came with a gradient or state {}",
            parameter.shape(), other->shape());
  }
}

/// 1 - betaᶜᵒᵘⁿᵗ. One step asks the same for every parameter, and pow takes as long as a small one's update.
struct BiasCorrection {
  double beta = 0, value = 0;
  int64_t count = 0;

  double operator()(double wanted_beta, int64_t wanted_count) {
    if (beta != wanted_beta || count != wanted_count)
      *this = {wanted_beta, 1 - std::pow(wanted_beta, wanted_count), wanted_count};
    return value;
  }
};

template <class T, class Body>
void each_run_of_weights(int64_t count, cost::Pass pass, Body body) {
  const double nanoseconds = discounted_for_weights(pass.of<T>(count));
  share_runs(count, nanoseconds > 0 ? nanoseconds / count : 0, body);
}

/// x = kept · x + added · y, in one pass and in place.
void blend(double kept, const Tensor& x, double added, const Tensor& y) {
  with_float(x.dtype(), [&]<class T>(T) {
    T* const elements = x.mutable_data<T>();
    each_run_of_weights<T>(x.size(), cost::sgd, [&](int64_t first, int64_t count) {
      float_loops<T>().blend(count, kept, elements + first, added, raw<T>(y) + first);
    });
  });
}

}  // namespace

void sgd_update(const Tensor& parameter, const Tensor& gradient, const Tensor& velocity,
                const SgdStep& step) {
  const bool momentum = step.momentum != 0;
  check_update("sgd", parameter, {&gradient, momentum ? &velocity : &gradient});
  with_float(parameter.dtype(), [&]<class T>(T) {
    const kernels::SgdConstants<T> constants{T(step.lr), T(step.momentum), T(step.weight_decay),
                                             T(step.gradient_scale), step.nesterov};
    T* const weights = parameter.mutable_data<T>();
    T* const speeds = momentum ? velocity.mutable_data<T>() : nullptr;
    each_run_of_weights<T>(parameter.size(), cost::sgd, [&](int64_t first, int64_t count) {
      float_loops<T>().sgd(constants, count, weights + first, raw<T>(gradient) + first,
                           momentum ? speeds + first : nullptr);
    });
  });
}

// The square root and the division are most of the time. Estimates of them are faster, but lose digits.
void adam_update(const Tensor& parameter, const Tensor& gradient, const Tensor& first_moment,
                 const Tensor& second_moment, const AdamStep& step) {
  check_update("adam", parameter, {&gradient, &first_moment, &second_moment});
  static constinit thread_local BiasCorrection first_correction, second_correction;
  with_float(parameter.dtype(), [&]<class T>(T) {
    const kernels::AdamConstants<T> constants{
        .step_size = T(step.lr / first_correction(step.beta1, step.count)),
        .beta1 = T(step.beta1),
        .new_share1 = T(1 - step.beta1),
        .beta2 = T(step.beta2),
        .new_share2 = T(1 - step.beta2),
        .correction2 = T(1 / std::sqrt(second_correction(step.beta2, step.count))),
        .eps = T(step.eps),
        .weight_decay = T(step.decoupled ? 0 : step.weight_decay),
        .shrink = T(step.decoupled ? 1 - step.lr * step.weight_decay : 1),
        .gradient_scale = T(step.gradient_scale)};
    T *const weights = parameter.mutable_data<T>(), *const means = first_moment.mutable_data<T>();
    T* const squares = second_moment.mutable_data<T>();
    each_run_of_weights<T>(parameter.size(), cost::adam, [&](int64_t first, int64_t count) {
      float_loops<T>().adam(constants, count, weights + first, raw<T>(gradient) + first, means + first,
                            squares + first);
    });
  });
}

void muon_update(const Tensor& parameter, const Tensor& gradient, const Tensor& average,
                 const MuonStep& step) {
  check_update("muon", parameter, {&gradient, &average});
  require(parameter.rank() == 2, "muon", "expected a matrix, got {}", parameter.shape());
  const NoGrad unrecorded;
  const double new_share = (1 - step.momentum) * step.gradient_scale;
  blend(step.momentum, average, new_share, gradient);
  const Tensor direction = average.clone();
  if (step.nesterov) blend(step.momentum, direction, new_share, gradient);
  const Tensor unit = direction * (1 / std::max(l2_norm(direction), step.eps));
  blend(1 - step.decay, parameter, -step.lr, orthogonalized(unit, step));
}

}  // namespace xtape
