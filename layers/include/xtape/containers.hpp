// Modules made of other modules.
#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <xtape/module.hpp>

namespace xtape {

/// Applies its layers in order. They are named 0, 1, ... as in PyTorch, unless added under a name.
class Sequential : public Module {
 public:
  Sequential() = default;
  template <std::derived_from<Module>... Layers>
  explicit Sequential(Layers... layers) {
    (add(std::move(layers)), ...);
  }

  template <std::derived_from<Module> Layer>
  Layer& add(Layer layer) {
    return add(std::to_string(size()), std::move(layer));
  }
  template <std::derived_from<Module> Layer>
  Layer& add(std::string name, Layer layer) {
    return static_cast<Layer&>(add(std::move(name), std::make_unique<Layer>(std::move(layer))));
  }
  Module& add(std::string name, std::unique_ptr<Module> layer);

  size_t size() const { return layers_.size(); }
  Module& operator[](size_t index) { return *layers_.at(index).second; }
  const Module& operator[](size_t index) const { return *layers_.at(index).second; }

  static Sequential from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;
  /// It would keep the layers and lose the rest: use `replace`.
  template <Extends<Sequential> Layer>
  Sequential& operator=(Layer&&) = delete;

 private:
  std::vector<std::pair<std::string, std::unique_ptr<Module>>> layers_;
};

/// x + layers(x).
class Residual : public Sequential {
 public:
  Residual() = default;
  // Not inherited: an inherited constructor would refuse a lone Sequential.
  template <std::derived_from<Module>... Layers>
  explicit Residual(Layers... layers) {
    (add(std::move(layers)), ...);
  }

  static Residual from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;
};

}  // namespace xtape
