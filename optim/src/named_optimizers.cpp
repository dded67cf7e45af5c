#include <xtape/named_optimizers.hpp>

#include <xtape/detail/name_table.hpp>
#include <xtape/muon.hpp>
#include <xtape/sgd_and_adam.hpp>

namespace xtape {
namespace {

using OptimizerTable = detail::NameTable<NamedOptimizer>;

OptimizerTable::Entries built_in_optimizers() {
  const auto sgd = [](const auto& parameters, double lr, double decay) {
    return SGD(parameters, {.lr = lr, .momentum = 0.9, .weight_decay = decay});
  };
  const auto adam = [](const auto& parameters, double lr, double decay) {
    return Adam(parameters, {.lr = lr, .weight_decay = decay});
  };
  const auto adamw = [](const auto& parameters, double lr, double decay) {
    return AdamW(parameters, {.lr = lr, .weight_decay = decay});
  };
  const auto muon = [](const Module& model, double lr, double decay) {
    // Small networks do better with a shorter memory, and no worse with a rougher orthogonalisation.
    const MuonOptions options{.lr = lr,
                              .weight_decay = decay,
                              .momentum = 0.8,
                              .ns_steps = 3,
                              .adjust_lr_fn = AdjustLr::match_rms_adamw};
    return Muon(model, options, {.lr = lr, .weight_decay = decay});
  };
  return {{"sgd", {sgd, {.lr = 3e-2, .moments = 1}}},
          {"adam", {adam, {}}},
          {"adamw", {adamw, {.weight_decay = 0.1}}},
          {"muon", {muon, {.lr = 1e-2, .weight_decay = 0.1}}}};
}

OptimizerTable& optimizer_table() {
  static auto* table = new OptimizerTable("optimizer", built_in_optimizers());  // for the life of the program
  return *table;
}

}  // namespace

void detail::add_optimizer(const std::string& name, const NamedOptimizer& optimizer) {
  optimizer_table().add(name, optimizer);
}

NamedOptimizer find_optimizer(const std::string& name) { return optimizer_table().at(name); }

std::vector<std::string> optimizer_names() { return optimizer_table().names(); }

}  // namespace xtape
