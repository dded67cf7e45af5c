// A network's layers as calls into export_runtime.hpp.
#include <algorithm>
#include <cfloat>

#include <xtape/check.hpp>
#include <xtape/nn.hpp>
#include <xtape/ops.hpp>

#include "export.hpp"

namespace xtape::data {
namespace {

constexpr double norm_eps = 1e-5;

bool is_activation(const std::string& name) {
  const std::vector<Activation> all = all_activations();
  return name == "tanh" || name == "sigmoid" ||
         std::any_of(all.begin(), all.end(), [&](Activation one) { return to_string(one) == name; });
}

class LayerWriter {
 public:
  LayerWriter(Code& code, const Network& network)
      : code_(code), state_(network.state()), dtype_(network.dtype()) {}

  std::string write_all(const std::vector<LayerPlan>& layers, const std::string& prefix, std::string x) {
    for (const LayerPlan& layer : layers) {
      const std::string name = prefix + layer.name;
      x = write(layer, name, x);
    }
    return x;
  }

 private:
  std::string write(const LayerPlan& layer, const std::string& path, const std::string& x) {
    const std::string& operation = layer.operation;
    if (operation == "dropout") return x;
    if (operation == "flatten" && !layer.flag("channels_first")) return x;
    if (is_activation(operation)) return activate(operation, x);
    if (operation == "linear") return linear(path, x);
    if (operation == "sequential") return write_all(layer.children, path + ".", x);
    if (operation == "residual") return step("add({}, {})", x, write_all(layer.children, path + ".", x));
    if (operation == "feed_forward") {
      const std::string activation = to_string(parse_activation(layer.text("activation")));
      return linear(path + ".down", activate(activation, linear(path + ".up", x)));
    }
    if (operation == "swiglu") {
      const std::string gate = activate("silu", linear(path + ".gate", x));
      return linear(path + ".down", step("multiply({}, {})", gate, linear(path + ".up", x)));
    }
    if (operation == "layer_norm" || operation == "rms_norm") {
      const bool centre = operation == "layer_norm";
      const double eps = centre ? norm_eps : dtype_ == DType::float64 ? DBL_EPSILON : FLT_EPSILON;
      return scale_and_shift(tensor(path + ".weight"), bias(path),
                             step("normalise<{}>({}, {}, {})", layer.input.back(), x, centre, eps));
    }
    if (operation == "batch_norm") {
      const Tensor scale = tensor(path + ".weight") / sqrt(tensor(path + ".running_var") + norm_eps);
      return scale_and_shift(scale, bias(path) - tensor(path + ".running_mean") * scale, x);
    }
    if (operation == "embedding") {
      const Tensor weight = tensor(path + ".weight");
      return step("embed<{}, {}>({}, {})", weight.shape()[0], weight.shape()[1], x, constant(weight));
    }
    fail(ErrorCode::constraint, "export",
         "the layer {} ({}) cannot be exported; a header can hold the built-in position-wise layers, "
         "residual, and flatten without channels_first",
         path, operation);
  }

  std::string linear(const std::string& path, const std::string& x) {
    const Tensor weight = tensor(path + ".weight");
    return step("linear<{}, {}>({}, {})", weight.shape()[1], weight.shape()[0], x,
                constant(concat({transpose(weight), unsqueeze(bias(path), 0)})));
  }

  /// A formula's type is its name in CamelCase.
  std::string activate(const std::string& name, const std::string& x) {
    std::string type;
    for (size_t i = 0; i < name.size(); ++i) {
      if (name[i] != '_')
        type += i == 0 || name[i - 1] == '_' ? static_cast<char>(name[i] - ('a' - 'A')) : name[i];
    }
    return step("activate<lib::formulas::{}>({})", type, x);
  }

  std::string scale_and_shift(const Tensor& scale, const Tensor& shift, const std::string& x) {
    return step("scale_and_shift<{}>({}, {})", scale.size(), x, constant(concat({scale, shift})));
  }

  template <class... Arguments>
  std::string step(fmt::format_string<const Arguments&...> call, const Arguments&... arguments) {
    return code_.add_step("lib::runtime::" + fmt::format(call, arguments...));
  }
  Tensor tensor(const std::string& name) const { return state_.at(name).to(DType::float64); }
  Tensor bias(const std::string& path) const {
    return state_.contains(path + ".bias") ? tensor(path + ".bias")
                                           : zeros({state_.at(path + ".weight").shape()[0]}, DType::float64);
  }
  std::string constant(const Tensor& values) {
    return code_.add_numbers({values.data<double>(), values.data<double>() + values.size()}, dtype_);
  }

  Code& code_;
  State state_;
  DType dtype_;
};

}  // namespace

std::string add_network(Code& code, const Network& network, const std::string& x) {
  return LayerWriter(code, network).write_all(network.plan().layers(), "", x);
}

}  // namespace xtape::data
