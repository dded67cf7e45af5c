#pragma once

#include "export/graph.hpp"
#include "onnx_file.hpp"

namespace xtape::exporting {

/// Adds a graph of one output as ONNX's operators, and returns the output's name.
Name add_operators(OnnxFile& file, const Graph& graph, const std::vector<Name>& inputs);

}  // namespace xtape::exporting
