// The syntax of descriptions: calls with Python's literals. It knows nothing of layers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/registry.hpp>

namespace xtape::detail {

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

}  // namespace xtape::detail
