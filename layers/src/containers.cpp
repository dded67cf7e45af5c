#include <xtape/containers.hpp>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>

namespace xtape {

Module& Sequential::add(std::string name, std::unique_ptr<Module> layer) {
  require(layer != nullptr, "add", "the layer {} is a null pointer", name);
  return *layers_.emplace_back(std::move(name), std::move(layer)).second;
}

Tensor Sequential::forward(const Tensor& x) const {
  Tensor y = x;
  for (const auto& [name, layer] : layers_) y = (*layer)(y);
  return y;
}

void Sequential::members(Members& m) {
  for (auto& [name, layer] : layers_) m(name, *layer);
}

void Residual::check_shapes(const Shape& input, const Shape& output) {
  require(input == output, "residual", "its layers must keep the shape, but they turn {} into {}", input,
          output);
}

Tensor Residual::forward(const Tensor& x) const {
  const Tensor branch = Sequential::forward(x);
  check_shapes(x.shape(), branch.shape());
  return x + branch;
}

}  // namespace xtape
