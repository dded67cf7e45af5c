// Writing a model as C++.
#pragma once

#include <map>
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
  std::string add_array(std::string_view type, std::string_view elements);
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

/// For each way of matching, the name of a table of the characters that can spell a category.
using Alphabets = std::map<Matching, std::string>;
Alphabets add_alphabets(Code& code, const std::vector<Feature>& features);
/// Adds what a cell is matched against, and returns its name.
std::string add_categories(Code& code, const Feature& feature, const Alphabets& alphabets);

/// Adds the steps from the variable `x` through the network, and returns the last one's variable.
std::string add_network(Code& code, const Network& network, const std::string& x);

}  // namespace xtape::data
