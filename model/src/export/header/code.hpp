// The text of an exported header, as it grows.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <xtape/model.hpp>

namespace xtape::exporting {

/// The parts of an exported header that depend on the model.
struct Code {
  std::string constants;  // in the namespace `detail`
  std::string functions;  // in the namespace of the runtime
  /// How many elements of each type the functions need at once.
  std::map<DType, int64_t> workspace;
  std::map<std::string, std::string> array_names;  // by their contents

  /// Each defines a constant array, unless there is one like it, and returns its name.
  std::string add_array(std::string_view type, std::string_view elements);
  std::string add_numbers(const Tensor& values);
  std::string add_texts(const std::vector<std::string>& texts);
};

const char* type_name(DType dtype);
/// The member of the Workspace that holds this type.
const char* workspace_member(DType dtype);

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

}  // namespace xtape::exporting
