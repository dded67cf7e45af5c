#include <xtape/optimizer.hpp>

#include "common.hpp"

namespace xtape {

double clip_grad_norm(const std::vector<Tensor>& parameters, double max_norm) {
  detail::Clipping clipping("clip_grad_norm", max_norm);
  // Nothing here calls malloc, so a real-time loop may clip.
  pool::Vector<std::pair<Tensor, SparseGradient>> reached;
  for (const Tensor& parameter : detail::distinct<pool::Vector<Tensor>>("clip_grad_norm", parameters)) {
    const SparseGradient gradient = sparse_grad(parameter);
    clipping.add(gradient.values);
    if (gradient.values.defined()) reached.emplace_back(parameter, gradient);
  }
  if (const double scale = clipping.scale(); scale < 1) {
    for (const auto& [parameter, gradient] : reached)
      set_sparse_grad(parameter, {gradient.values * scale, gradient.rows});
  }
  return clipping.norm();
}

}  // namespace xtape
