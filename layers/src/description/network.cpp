#include <xtape/network.hpp>

#include <xtape/check.hpp>
#include <xtape/runtime.hpp>

#include "description.hpp"

namespace xtape {
namespace {

/// Runs the maker again, now for real. A container asks for its layers in the order of the plan's children.
std::unique_ptr<Module> build(const LayerPlan& layer) {
  LayerCall call = layer;
  call.output = call.input;
  call.make_inner = [&layer, built = size_t{0}](size_t, const Shape&, bool) mutable {
    const LayerPlan& child = layer.children.at(built++);
    return InnerLayer{child.name.substr(child.name.rfind('.') + 1), build(child), child.output};
  };
  return detail::find_layer_kind(layer.operation)->make(call);
}

}  // namespace

Network::Network(NetworkPlan plan) : plan_(std::move(plan)) {
  require(plan_.parameter_bytes() <= static_cast<double>(memory_limit()), "network",
          "its {} parameters need {:.3g} GB, but the limit on this process's memory is {:.3g} GB",
          plan_.parameter_count(), plan_.parameter_bytes() / 1e9, memory_limit() / 1e9);
  for (const LayerPlan& layer : plan_.layers()) add(layer.name, build(layer)).to(plan_.dtype());
}

DType Network::dtype() const {
  const std::vector<Tensor> all = parameters();
  return all.empty() ? plan_.dtype() : all.front().dtype();
}

}  // namespace xtape
