// The layers that descriptions may call.
#pragma once

#include <functional>
#include <string>

#include "parser.hpp"

namespace xtape::detail {

struct LayerKind {
  std::string text;  // of the signature
  Call signature;
  LayerMaker make;  // empty for `repeat`, which is no layer: the planner unrolls it
  bool built_in;
};

/// Passes each built-in layer's signature and maker to `add`.
void list_built_in_layers(const std::function<void(const std::string&, LayerMaker)>& add);

/// E_SYNTAX at `place` if there is none of that name.
std::shared_ptr<const LayerKind> find_layer_kind(const std::string& name, Place place = {});

/// Matches a call's arguments to its signature as Python would. `name=` is left out.
LayerCall bind_arguments(const Call& call, const LayerKind& kind);

}  // namespace xtape::detail
