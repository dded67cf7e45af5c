// The text of an exported header, as it grows.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <xtape/detail/graph.hpp>

namespace xtape::exporting {

/// The parts of an exported header that depend on the model.
struct Code {
  std::string sources;    // files to carry beside the runtime, as text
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
bool is_name_character(char c);
bool is_free_identifier(std::string_view name);

// A graph as the body of a C++ function.

struct Function {
  std::string body;
  int64_t most_steps = INT64_MAX;  // before `position` runs off the end of a table
};

/// `inputs` and `outputs` are the pointers to the graph's own, and the body also sees a `workspace`. Where a
/// number has a rule, its one extent stands for the variable `position`.
Function write_function(Code& code, const Graph& graph, const std::vector<std::string>& inputs,
                        const std::vector<std::string>& outputs);

/// The whole header: the runtime, the code and then the `interface`, within a namespace.
std::string header_text(const Code& code, std::string_view name_space, std::string_view interface);

}  // namespace xtape::exporting
