// A description's calls, and the layers that they may name.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/registry.hpp>

namespace xtape::detail {

// The syntax: calls with Python's literals. The parser knows nothing of layers.

struct Place {
  int line = 1, column = 1;
};

struct Argument {
  std::string keyword;           // empty if positional
  std::optional<Literal> value;  // absent only in a signature, for a required argument
  Place place;
};

struct Call {
  std::string name;
  Place place;
  std::vector<Argument> arguments = {};
  std::vector<Call> layers = {};  // the arguments that are calls themselves
  bool takes_layers = false;      // for a signature: whether it has `...`
};

std::vector<Call> parse_description(std::string_view text);

/// "name(required, optional=1)", or a name alone. Every argument has a keyword.
Call parse_signature(std::string_view text);

/// As a description would spell it.
std::string to_text(const Literal& value);

/// An error whose text already gives its line and column.
struct PlacedError : Error {
  using Error::Error;
};

/// Throws with the place in front of the message.
[[noreturn]] void fail_at(Place place, std::string_view message, ErrorCode code = ErrorCode::syntax);

// The layers that descriptions may call.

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
