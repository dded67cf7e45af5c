// Optimizers by name, as `xtape train --optimizer` asks for them.
#pragma once

#include <functional>
#include <memory>

#include <xtape/optimizer.hpp>

namespace xtape {

/// What a run uses where it is not told.
struct OptimizerDefaults {
  double lr = 3e-3;
  double weight_decay = 0;
  double moments = 2;  // the size of its state, in copies of the parameters, for the memory estimate
};

struct NamedOptimizer {
  std::function<std::unique_ptr<Optimizer>(const Module&, double lr, double weight_decay)> make;
  OptimizerDefaults defaults;

  template <class Make>
  NamedOptimizer(Make by_value, const OptimizerDefaults& defaults)
      : make([by_value](const Module& model, double lr, double weight_decay) {
          // Not make_unique, which would move it: an optimizer need not be movable.
          if constexpr (std::is_invocable_v<const Make&, const std::vector<Tensor>&, double, double>) {
            return std::unique_ptr<Optimizer>(new auto(by_value(model.parameters(), lr, weight_decay)));
          } else {
            return std::unique_ptr<Optimizer>(new auto(by_value(model, lr, weight_decay)));
          }
        }),
        defaults(defaults) {}
};

namespace detail {
void add_optimizer(const std::string& name, const NamedOptimizer& optimizer);
}

/// `make(parameters, lr, weight_decay)` returns the optimizer, and may take the `const Module&` in place of
/// its parameters. It replaces any optimizer of that name, a built-in one too.
template <class Make>
void register_optimizer(const std::string& name, Make make, const OptimizerDefaults& defaults = {}) {
  detail::add_optimizer(name, {std::move(make), defaults});
}

NamedOptimizer find_optimizer(const std::string& name);
std::vector<std::string> optimizer_names();

}  // namespace xtape
