#include <xtape/arrays.hpp>

#include "ops/averaging.hpp"
#include "ops/pair.hpp"

// Losses that compare distributions.
namespace xtape {

Tensor detail::relative_entropy(const Tensor& log_p, const Tensor& target, const KlDivOptions& options) {
  check_pair("kl_div", log_p, target);
  // Where the target is 0 the loss is too, although a logarithm is infinite.
  const Tensor share = options.log_target ? exp(target) : target,
               log_target = options.log_target ? target : log(where(target, target, 1));
  return reduce_losses(chain(log_target - log_p, share), options.reduction);
}

Tensor gaussian_nll_loss(const Tensor& prediction, const Tensor& target, const Operand& given_variance,
                         const GaussianNllOptions& options) {
  constexpr const char* name = "gaussian_nll_loss";
  check_pair(name, prediction, target);
  const Shape& shape = prediction.shape();
  Tensor variance = Pair(name, prediction, given_variance).b;
  const Shape given = variance.shape();
  if (!given.empty() && given.size() == shape.size() - 1) variance = unsqueeze(variance, -1);
  require(given.empty() || (variance.rank() == shape.size() && broadcasts_to(variance.shape(), shape)), name,
          "the variance {} does not suit the prediction {}", given, shape);
  require(options.eps > 0, name, "eps must be positive, got {}", options.eps);
  if (const Tensor fixed = detach(variance); fixed.size() > 0 && !(amin(fixed).item() >= options.eps)) {
    require(any(fixed < 0).item() == 0, name, "a variance is negative");
    // Raised to eps, a variance keeps its gradient, so that it can grow again.
    variance = where(fixed < options.eps, variance - fixed + options.eps, variance);
  }
  const Tensor error = prediction - target, losses = 0.5 * (log(variance) + error * error / variance);
  return reduce_losses(options.full ? losses + log_root_two_pi : losses, options.reduction);
}

}  // namespace xtape
