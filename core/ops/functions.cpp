#include <fmt/format.h>
#include <fmt/ranges.h>

#include "apply.hpp"

// Functions of one element.
namespace xtape {

Tensor evaluate(const char* name, AnyFormula formula, const Tensor& x, Tensor* slope) {
  require_float(name, x);
  if (tracing()) return trace::formula(formula, x);
  Tensor out = empty(x.shape(), x.dtype());
  if (slope) *slope = empty(x.shape(), x.dtype());
  with_float(x.dtype(), [&]<class T>(T) {
    map<T>(formula, x.size(), raw<T>(x), raw<T>(out), slope ? raw<T>(*slope) : nullptr);
  });
  return out;
}

void record_slopes(const char* name, Tensor& out, const Tensor& x, const Tensor& slopes) {
  record_jointly(name, out, saved(slopes), inputs(x), [](auto& g, auto& gradients, auto& slopes) {
    if (!gradients.is_last_pass()) return gradients.give(0, chain(g, slopes));
    zip_into(slopes, kernels::Zip::chain, {&g, &slopes});
    gradients.give(0, slopes);
  });
}

Tensor exp(const Tensor& x) { return apply(formulas::Exp(), x); }
Tensor log(const Tensor& x) { return apply(formulas::Log(), x); }
Tensor log1p(const Tensor& x) { return apply(formulas::Log1p(), x); }
Tensor sqrt(const Tensor& x) { return apply(formulas::Sqrt(), x); }
Tensor sin(const Tensor& x) { return apply(formulas::Sin(), x); }
Tensor cos(const Tensor& x) { return apply(formulas::Cos(), x); }
Tensor tanh(const Tensor& x) { return apply(formulas::Tanh(), x); }
Tensor erf(const Tensor& x) { return apply(formulas::Erf(), x); }
Tensor sigmoid(const Tensor& x) { return apply(formulas::Sigmoid(), x); }
Tensor softplus(const Tensor& x) { return apply(formulas::Softplus(), x); }
Tensor leaky_relu(const Tensor& x, double slope) { return apply(formulas::LeakyRelu{slope}, x); }
Tensor abs(const Tensor& x) { return x.dtype() == DType::int64 ? maximum(x, -x) : apply(formulas::Abs(), x); }

Tensor activate(const Tensor& x, Activation activation) {
  return with_activation(activation, [&](auto formula) { return apply(formula, x); });
}

std::vector<Activation> all_activations() {
  std::vector<Activation> all(formulas::Activations::size);
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Activation>(i);
  return all;
}

std::string to_string(Activation activation) {
  return with_activation(activation, [](auto formula) { return formula.name; });
}

Activation parse_activation(std::string_view name) {
  if (name == "gelu_sigmoid") return Activation::gelu_sigmoid;
  std::vector<std::string> names;
  for (Activation activation : all_activations()) {
    if (names.emplace_back(to_string(activation)) == name) return activation;
  }
  fail(ErrorCode::constraint, "activation", "there is no '{}'; expected one of {}", name,
       fmt::format("{}", fmt::join(names, ", ")));
}

}  // namespace xtape
