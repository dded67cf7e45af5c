// Making a layer available in descriptions, and so in model files.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <xtape/containers.hpp>

namespace xtape {

/// None, True or False, an integer, a fraction or quoted text.
using Literal = std::variant<std::monostate, bool, int64_t, double, std::string>;

/// One of the layers that a container's call was given.
struct InnerLayer {
  std::string name;  // "n0", or its `name=`
  std::unique_ptr<Module> module;
  Shape output;
};

/// One call in a description, with what is known where it stands. A layer's maker reads the arguments
/// and the input, and corrects whichever of `output`, `scratch` and `streams` does not hold for it.
struct LayerCall {
  std::string operation;                                   // "linear"
  std::vector<std::pair<std::string, Literal>> arguments;  // in the signature's order, defaults filled in
  Shape input;                                             // the first axis is the batch, perhaps -1
  Shape output;                                            // starts as the input
  int64_t scratch = 0;        // values kept for the backward pass per output position, beside the output
  bool streams = false;       // works a piece at a time with a Cache, as any position-wise layer does
  int64_t wanted_width = 0;   // what the network, or the enclosing residual, must end with; 0 if unknown
  bool sets_width = false;    // set_width was called
  bool infers_width = false;  // it took `wanted_width`, so no later layer may set another
  int64_t vocabulary = 0;     // if positive, the input is token ids below it
  size_t layer_count = 0;     // for a container: the layers that it was given, with repeats unrolled

  /// The size of the input's last axis.
  int64_t width() const;
  /// Sets the size of the output's last axis.
  void set_width(int64_t width);

  /// An argument by name. One of another kind is E_SYNTAX.
  int64_t integer(std::string_view name) const;
  double number(std::string_view name) const;
  bool flag(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  bool is_none(std::string_view name) const;

  /// For a container, whose signature ends in `...`: builds one of its layers for an input of this shape.
  InnerLayer layer(size_t index, const Shape& layer_input) const;
  /// Builds them all, each taking what the one before gives. It starts from `output`, and updates it.
  void chain_into(Sequential& container);

  /// Set while the maker runs. `chained` says that the input comes from the layer that was built last.
  std::function<InnerLayer(size_t index, const Shape& input, bool chained)> make_inner = {};
};

using LayerMaker = std::function<std::unique_ptr<Module>(LayerCall&)>;

namespace detail {

template <class Make>
LayerMaker on_heap(Make make) {
  return [make = std::move(make)](LayerCall& call) {
    return std::make_unique<decltype(make(call))>(make(call));
  };
}

void register_maker(std::string_view signature, LayerMaker maker);

}  // namespace detail

/// Adds a call to descriptions. `make` takes a LayerCall& and returns the layer:
///   register_layer("gated(hidden, bias=True)", [](LayerCall& c) { return Gated(c.width(), ...); });
/// A layer without arguments needs only its name. It replaces any layer of that name, a built-in one too.
template <class Make>
void register_layer(std::string_view signature, Make make) {
  detail::register_maker(signature, detail::on_heap(std::move(make)));
}

/// The same for a layer that is built from its input's width alone: register_layer<Gated>("gated").
template <class Layer>
void register_layer(std::string_view name) {
  register_layer(name, [](LayerCall& call) { return Layer(call.width()); });
}

/// The signature of every layer that descriptions may call, sorted by name.
std::vector<std::string> layer_signatures();

}  // namespace xtape
