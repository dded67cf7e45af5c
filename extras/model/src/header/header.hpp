// The parts of a Model's header.
#pragma once

#include <optional>

#include <xtape/detail/header_code.hpp>
#include <xtape/model.hpp>

namespace xtape::exporting {

/// For each way of matching, the name of a table of the characters that can spell a category.
using Alphabets = std::map<Matching, std::string>;
Alphabets add_alphabets(Code& code, const std::vector<Feature>& features);
/// Adds what a cell is matched against, and returns its name.
std::string add_categories(Code& code, const Feature& feature, const Alphabets& alphabets);

// A causal model, one position at a time.

struct Steps {
  std::string members;  // of the State
  int64_t most = 0;
};

/// Adds `step(state, input, output, workspace)` to the functions, if the model can run on a Cache whose
/// tensors keep their shapes.
std::optional<Steps> add_steps(Code& code, const Model& model);

// What the user of an exported header sees.

/// Input, Output and predict, which calls `run` among the functions; and for sequences, State and step.
std::string add_interface(Code& code, const Model& model);

}  // namespace xtape::exporting
