#include <xtape/containers.hpp>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>
#include <xtape/registry.hpp>

namespace xtape {
namespace {

void check_branch(const Shape& input, const Shape& output) {
  require(input == output, "residual", "its layers must keep the shape, but they turn {} into {}", input,
          output);
}

}  // namespace

Module& Sequential::add(std::string name, std::unique_ptr<Module> layer) {
  require(layer != nullptr, "add", "the layer {} is a null pointer", name);
  return *layers_.emplace_back(std::move(name), std::move(layer)).second;
}

Sequential Sequential::from_call(LayerCall& call) {
  Sequential layers;
  call.chain_into(layers);
  return layers;
}

Tensor Sequential::forward(const Tensor& x) const {
  Tensor y = x;
  for (const auto& [name, layer] : layers_) y = (*layer)(y);
  return y;
}

void Sequential::members(Members& m) {
  for (auto& [name, layer] : layers_) m(name, layer);
}

Residual Residual::from_call(LayerCall& call) {
  call.wanted_width = call.input.back();
  Residual residual;
  call.chain_into(residual);
  check_branch(call.input, call.output);
  return residual;
}

Tensor Residual::forward(const Tensor& x) const {
  const Tensor branch = Sequential::forward(x);
  check_branch(x.shape(), branch.shape());
  return x + branch;
}

}  // namespace xtape
