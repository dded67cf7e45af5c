#pragma once

#include <functional>

#include <xtape/record.hpp>

// Tools for writing new operations, beside `record`.
namespace xtape {

/// Applies a formula such as `[](auto v) { return v / (1 + abs(v)); }` to every element, and derives its
/// derivatives. `v` is a Tensor: a piece of `x` small enough to stay in cache. The formula may run on
/// several threads at once.
Tensor elementwise(const Tensor& x, const std::function<Tensor(const Tensor&)>& formula);

struct GradcheckOptions {
  double step = 1e-6;
  /// Allowed: `tolerance * (1 + |numeric|)`.
  double tolerance = 1e-5;
};

/// The element whose gradient agrees least with finite differences.
struct GradcheckResult {
  bool ok = true;
  size_t input = 0;
  Shape element = {};
  double analytic = 0;
  double numeric = 0;
  std::string message = {};
  explicit operator bool() const { return ok; }
};
std::ostream& operator<<(std::ostream& stream, const GradcheckResult& result);

namespace detail {
GradcheckResult gradcheck(const std::function<Tensor(const std::vector<Tensor>&)>& function,
                          const std::vector<Tensor>& inputs, const GradcheckOptions& options);

template <size_t>
using TensorArgument = const Tensor&;

/// Calls `function` with as many separate tensors as it takes.
template <class Function, size_t... taken>
Tensor spread(Function& function, const std::vector<Tensor>& inputs, std::index_sequence<taken...>) {
  if constexpr (std::is_invocable_v<Function&, TensorArgument<taken>...>) {
    return function(inputs.at(taken)...);
  } else {
    static_assert(sizeof...(taken) < 8, "gradcheck's function takes tensors, or one vector of them");
    return spread(function, inputs, std::make_index_sequence<sizeof...(taken) + 1>());
  }
}
}  // namespace detail

/// Compares the tape's gradients of `function` with central differences. The function takes the inputs
/// as separate tensors, as one `const std::vector<Tensor>&`, or not at all if it captures them, as it does
/// a module's parameters. Floating inputs are changed in place meanwhile, as float64, and then restored.
template <class Function>
GradcheckResult gradcheck(Function&& function, const std::vector<Tensor>& inputs,
                          const GradcheckOptions& options = {}) {
  if constexpr (requires { std::function(function)(inputs); }) {
    return detail::gradcheck(function, inputs, options);
  } else {
    const auto spread = [&](const auto& all) {
      return detail::spread(function, all, std::index_sequence<>());
    };
    return detail::gradcheck(spread, inputs, options);
  }
}

}  // namespace xtape
