#include <cmath>

#include <xtape/update.hpp>

#include "internals.hpp"
#include "loops/dispatch.hpp"
#include "loops/parallel.hpp"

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

}  // namespace

void sgd_update(const Tensor& parameter, const Tensor& gradient, const Tensor& velocity,
                const SgdStep& step) {
  const bool momentum = step.momentum != 0;
  check_update("sgd", parameter, {&gradient, momentum ? &velocity : &gradient});
  with_float(parameter.dtype(), [&]<class T>(T) {
    const kernels::SgdConstants<T> constants{T(step.lr), T(step.momentum), T(step.weight_decay),
                                             step.nesterov};
    T *const weights = parameter.mutable_data<T>(), *const speeds =
                                                        momentum ? velocity.mutable_data<T>() : nullptr;
    parallel_runs(parameter.size(), 0.05 * sizeof(T), [&](int64_t first, int64_t count) {
      float_loops<T>().sgd(constants, count, weights + first, raw<T>(gradient) + first,
                           momentum ? speeds + first : nullptr);
    });
  });
}

void adam_update(const Tensor& parameter, const Tensor& gradient, const Tensor& first_moment,
                 const Tensor& second_moment, const AdamStep& step) {
  check_update("adam", parameter, {&gradient, &first_moment, &second_moment});
  with_float(parameter.dtype(), [&]<class T>(T) {
    const kernels::AdamConstants<T> constants{
        .step_size = T(step.lr / (1 - std::pow(step.beta1, step.count))),
        .new_share1 = T(1 - step.beta1),
        .beta2 = T(step.beta2),
        .new_share2 = T(1 - step.beta2),
        .correction2 = T(1 / std::sqrt(1 - std::pow(step.beta2, step.count))),
        .eps = T(step.eps),
        .weight_decay = T(step.decoupled ? 0 : step.weight_decay),
        .shrink = T(step.decoupled ? 1 - step.lr * step.weight_decay : 1)};
    T *const weights = parameter.mutable_data<T>(), *const means = first_moment.mutable_data<T>();
    T* const squares = second_moment.mutable_data<T>();
    // Under half the true cost: a small weight, and its gradient, would have to visit the other core's cache.
    parallel_runs(parameter.size(), 0.04 * sizeof(T), [&](int64_t first, int64_t count) {
      float_loops<T>().adam(constants, count, weights + first, raw<T>(gradient) + first, means + first,
                            squares + first);
    });
  });
}

}  // namespace xtape
