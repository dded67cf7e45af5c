#include <xtape/network.hpp>

#include <xtape/check.hpp>
#include <xtape/runtime.hpp>

#include "layer_table.hpp"

namespace xtape {
namespace {

void build_into(Sequential& container, const std::vector<LayerPlan>& layers, DType dtype) {
  for (const LayerPlan& layer : layers) {
    if (layer.operation == "residual") {
      build_into(container.add(layer.name, Residual()), layer.children, dtype);
      continue;
    }
    LayerCall call = layer;
    call.output = call.input;
    container.add(layer.name, detail::find_layer_kind(layer.operation)->make(call)).to(dtype);
  }
}

}  // namespace

Network::Network(NetworkPlan plan) : plan_(std::move(plan)) {
  require(plan_.parameter_bytes() <= static_cast<double>(memory_limit()), "network",
          "its {} parameters need {:.3g} GB, but the limit on this process's memory is {:.3g} GB",
          plan_.parameter_count(), plan_.parameter_bytes() / 1e9, memory_limit() / 1e9);
  build_into(*this, plan_.layers(), plan_.dtype());
}

DType Network::dtype() const {
  const std::vector<Tensor> all = parameters();
  return all.empty() ? plan_.dtype() : all.front().dtype();
}

}  // namespace xtape
