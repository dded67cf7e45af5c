#include <xtape/sgd_and_adam.hpp>

#include <typeinfo>

#include <xtape/update.hpp>

#include "common.hpp"

namespace xtape {

SGD::SGD(const std::vector<Tensor>& parameters, const SGDOptions& options)
    : Optimizer(parameters, options.lr, options.weight_decay,
                std::vector<std::string>(options.momentum > 0 ? 1 : 0, "momentum_buffer")),
      options_(options) {
  detail::not_negative("SGD", "momentum", options.momentum);
  require(!options.nesterov || options.momentum > 0, "SGD", "nesterov needs a momentum above 0");
}

void SGD::update(const Update& u) {
  sgd_update(u.parameter, u.gradient, u.moments.empty() ? Tensor() : u.moments[0],
             {.lr = u.lr,
              .momentum = options_.momentum,
              .weight_decay = u.weight_decay,
              .nesterov = options_.nesterov,
              .gradient_scale = u.gradient_scale});
}

// A derived class may have an `update` of its own, which knows nothing of the scale.
bool SGD::scales_gradients() const { return typeid(*this) == typeid(SGD); }
bool Adam::scales_gradients() const {
  return typeid(*this) == typeid(Adam) || typeid(*this) == typeid(AdamW);
}

double Adam::side_by_side_nanoseconds(const Tensor& parameter) const {
  return Adam::scales_gradients() ? detail::adam_nanoseconds(parameter) : 0;
}

Adam::Adam(const std::vector<Tensor>& parameters, const AdamOptions& options, bool decoupled)
    : Optimizer(parameters, options.lr, options.weight_decay.value_or(decoupled ? detail::adamw_decay : 0),
                {"exp_avg", "exp_avg_sq"}),
      options_(detail::checked(options)),
      decoupled_(decoupled) {}

void Adam::update(const Update& u) { detail::adam_step(u, options_, decoupled_); }

AdamOptions detail::checked(const AdamOptions& options) {
  not_negative("Adam", "eps", options.eps);
  for (const double beta : {options.beta1, options.beta2}) {
    require(beta >= 0 && beta < 1, "Adam", "beta1 and beta2 must be at least 0 and below 1, got {}", beta);
  }
  return options;
}

void detail::adam_step(const ParameterUpdate& u, const AdamOptions& options, bool decoupled) {
  // SparseAdam adds eps to the root of the second moment before it corrects that for its bias, and Adam
  // after.
  const double eps = u.is_sparse ? options.eps / std::sqrt(1 - std::pow(options.beta2, u.step)) : options.eps;
  adam_update(u.parameter, u.gradient, u.moments[0], u.moments[1],
              {.lr = u.lr,
               .beta1 = options.beta1,
               .beta2 = options.beta2,
               .eps = eps,
               .weight_decay = u.weight_decay,
               .decoupled = decoupled,
               .count = u.step,
               .gradient_scale = u.gradient_scale});
}

}  // namespace xtape
