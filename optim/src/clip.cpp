#include <cmath>

#include <xtape/ops.hpp>
#include <xtape/optimizer.hpp>

#include "arguments.hpp"

namespace xtape {

double clip_grad_norm(const std::vector<Tensor>& parameters, double max_norm) {
  require(max_norm >= 0, "clip_grad_norm", "the largest norm must be at least 0, got {}", max_norm);
  // Nothing here calls malloc, so a real-time loop may clip.
  pool::Vector<std::pair<Tensor, SparseGradient>> reached;
  double norm = 0;
  for (const Tensor& parameter : detail::distinct<pool::Vector<Tensor>>("clip_grad_norm", parameters)) {
    const SparseGradient gradient = sparse_grad(parameter);
    if (!gradient.values.defined()) continue;
    norm = std::hypot(norm, l2_norm(gradient.values));
    reached.emplace_back(parameter, gradient);
  }
  const double scale = max_norm / (norm + 1e-6);  // as in PyTorch
  if (std::isfinite(norm) && scale < 1) {
    for (const auto& [parameter, gradient] : reached)
      set_sparse_grad(parameter, {gradient.values * scale, gradient.rows});
  }
  return norm;
}

}  // namespace xtape
