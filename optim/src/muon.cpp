#include <xtape/muon.hpp>

#include <typeinfo>

#include <xtape/ensemble.hpp>
#include <xtape/tabular.hpp>
#include <xtape/tokens.hpp>
#include <xtape/update.hpp>

#include "common.hpp"

namespace xtape {
namespace {

void require_matrix(const Tensor& parameter) {
  require(parameter.rank() == 2, "Muon",
          "expected matrices, got a parameter {}; Muon(model) leaves the other parameters to AdamW",
          parameter.shape());
}

/// The parameters with two axes or more.
std::vector<Tensor> weights_of(const Module& module) {
  std::vector<Tensor> weights;
  for (const auto& entry : Members::of(module).tensors)
    if (entry.is_parameter && entry.tensor->rank() >= 2) weights.push_back(*entry.tensor);
  return weights;
}

double lr_factor(const Shape& shape, AdjustLr rule) {
  const auto rows = static_cast<double>(shape[0]), columns = static_cast<double>(shape[1]);
  if (rule == AdjustLr::match_rms_adamw) return 0.2 * std::sqrt(std::max(rows, columns));
  return std::sqrt(std::max(1.0, rows / columns));
}

}  // namespace

Muon::Muon(const std::vector<Tensor>& matrices, const MuonOptions& options)
    : Optimizer(matrices, options.lr, options.weight_decay, {"momentum_buffer", "exp_avg_sq"}),
      options_(options) {
  detail::not_negative("Muon", "momentum", options.momentum);
  require(options.eps > 0, "Muon", "eps must be above 0, got {}", options.eps);
  require(options.ns_steps >= 0 && options.ns_steps < 100, "Muon", "ns_steps must be 0 to 99, got {}",
          options.ns_steps);
  for (const Tensor& matrix : matrices) require_matrix(matrix);
}

Muon::Muon(const Module& model, const MuonOptions& options, const AdamOptions& others)
    : Muon(hidden_matrices(model), options) {
  adamw_ = detail::checked(others);
  std::vector<Tensor> rest = model.parameters();
  for (const Tensor& matrix : parameters())
    std::erase_if(rest, [&](const Tensor& p) { return p.is(matrix); });
  for (const Tensor& parameter : rest) others_.insert(parameter.identity());
  add_group(rest, {.lr = others.lr, .weight_decay = others.weight_decay.value_or(detail::adamw_decay)});
}

Tensor Muon::initial_moment(const Tensor& parameter, size_t place) const {
  const bool needed = place == 0 || by_adamw(parameter);  // only AdamW keeps squares
  return zeros(needed ? parameter.shape() : Shape{0}, parameter.dtype());
}

void Muon::update(const Update& u) {
  if (u.is_sparse || by_adamw(u.parameter)) return detail::adam_step(u, adamw_, true);
  require_matrix(u.parameter);
  const auto [a, b, c] = options_.ns_coefficients;
  muon_update(u.parameter, u.gradient, u.moments[0],
              {.lr = u.lr * lr_factor(u.parameter.shape(), options_.adjust_lr_fn),
               .momentum = options_.momentum,
               .decay = u.lr * u.weight_decay,
               .nesterov = options_.nesterov,
               .a = a,
               .b = b,
               .c = c,
               .iterations = options_.ns_steps,
               .eps = options_.eps,
               .gradient_scale = u.gradient_scale});
}

bool Muon::scales_gradients() const { return typeid(*this) == typeid(Muon); }

double Muon::side_by_side_nanoseconds(const Tensor& parameter) const {
  if (!Muon::scales_gradients()) return 0;
  if (parameter.rank() != 2 || by_adamw(parameter)) return detail::adam_nanoseconds(parameter);
  constexpr double per_iteration = 0.03;  // for each element and each step along the shorter side
  return per_iteration * options_.ns_steps * parameter.size() * std::ranges::min(parameter.shape());
}

std::vector<Tensor> hidden_matrices(const Module& model) {
  std::vector<Tensor> weights = weights_of(model), outer;
  const auto add_ends = [&](const std::vector<Tensor>& own) {
    if (!own.empty()) outer.insert(outer.end(), {own.front(), own.back()});
  };
  add_ends(weights);
  for (const auto& [name, module] : Members::of(model).modules) {
    if (const auto* tokens = dynamic_cast<const Embedding*>(module)) outer.push_back(tokens->weight);
    if (const auto* positions = dynamic_cast<const PosEmbed*>(module)) outer.push_back(positions->weight);
    if (const auto* ensemble = dynamic_cast<const Ensemble*>(module)) {
      for (int64_t i = 0; i < ensemble->size(); ++i) add_ends(weights_of((*ensemble)[i]));
    }
    if (dynamic_cast<const LinearPath*>(module)) {
      std::vector<Tensor> own = weights_of(*module);
      outer.push_back(own.back());  // the path's own, which comes after its layers'
      own.pop_back();
      add_ends(own);
    }
  }
  std::erase_if(weights, [&](const Tensor& weight) {
    return weight.rank() != 2 || std::ranges::any_of(outer, [&](const Tensor& t) { return t.is(weight); });
  });
  return detail::distinct("hidden_matrices", weights);
}

}  // namespace xtape
