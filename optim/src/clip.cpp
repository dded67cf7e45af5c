#include <cmath>

#include <xtape/ops.hpp>
#include <xtape/optimizer.hpp>

#include "arguments.hpp"

namespace xtape {

double clip_grad_norm(const std::vector<Tensor>& parameters, double max_norm) {
  require(max_norm >= 0, "clip_grad_norm", "the largest norm must be at least 0, got {}", max_norm);
  auto reached = detail::distinct<pool::Vector<Tensor>>("clip_grad_norm", parameters);
  std::erase_if(reached, [](const Tensor& parameter) { return !parameter.grad().defined(); });
  double norm = 0;
  for (const Tensor& parameter : reached) norm = std::hypot(norm, l2_norm(parameter.grad()));
  const double scale = max_norm / (norm + 1e-6);  // as in PyTorch
  if (std::isfinite(norm) && scale < 1) {
    for (const Tensor& parameter : reached) parameter.set_grad(parameter.grad() * scale);
  }
  return norm;
}

}  // namespace xtape
