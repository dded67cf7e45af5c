// A graph as the body of a C++ function.
#pragma once

#include "../graph.hpp"
#include "code.hpp"

namespace xtape::exporting {

struct Function {
  std::string body;
  int64_t most_steps = INT64_MAX;  // before `position` runs off the end of a table
};

/// `inputs` and `outputs` are the pointers to the graph's own, and the body also sees a `workspace`. Where a
/// number has a rule, its one extent stands for the variable `position`.
Function write_function(Code& code, const Graph& graph, const std::vector<std::string>& inputs,
                        const std::vector<std::string>& outputs);

}  // namespace xtape::exporting
