#include <xtape/optimizers.hpp>

#include <xtape/update.hpp>

#include "arguments.hpp"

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
              .nesterov = options_.nesterov});
}

Adam::Adam(const std::vector<Tensor>& parameters, const AdamOptions& options, bool decoupled)
    : Optimizer(parameters, options.lr, options.weight_decay.value_or(decoupled ? 0.01 : 0),
                {"exp_avg", "exp_avg_sq"}),
      options_(options),
      decoupled_(decoupled) {
  detail::not_negative("Adam", "eps", options.eps);
  for (const double beta : {options.beta1, options.beta2}) {
    require(beta >= 0 && beta < 1, "Adam", "beta1 and beta2 must be at least 0 and below 1, got {}", beta);
  }
}

void Adam::update(const Update& u) {
  adam_update(u.parameter, u.gradient, u.moments[0], u.moments[1],
              {.lr = u.lr,
               .beta1 = options_.beta1,
               .beta2 = options_.beta2,
               .eps = options_.eps,
               .weight_decay = u.weight_decay,
               .decoupled = decoupled_,
               .count = u.step});
}

}  // namespace xtape
