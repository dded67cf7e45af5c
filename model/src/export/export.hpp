// Writing a model as C++.
#pragma once

#include <set>
#include <string>
#include <vector>

#include <xtape/model.hpp>

namespace xtape::data {

/// The parts of an exported header that depend on the model.
struct Code {
  std::string constants;  // in the namespace `detail`
  std::string types;      // Input and Output
  std::string body;       // of predict
  int names = 0;

  /// Each defines a constant array, and returns its name.
  std::string add_numbers(const std::vector<double>& values, DType dtype);
  std::string add_texts(const std::vector<std::string>& texts);
  /// Defines a variable in the body, and returns its name.
  std::string add_step(const std::string& expression);
};

/// A string literal that no text can break out of.
std::string text_literal(std::string_view text);
bool is_free_identifier(std::string_view name);
/// A member's name that is like `text` and not yet in `taken`.
std::string new_identifier(std::string_view text, std::set<std::string>& taken);

/// Adds the steps from the variable `x` through the network, and returns the last one's variable.
std::string add_network(Code& code, const Network& network, const std::string& x);

}  // namespace xtape::data
