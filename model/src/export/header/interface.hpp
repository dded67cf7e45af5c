// What the user of an exported header sees.
#pragma once

#include "code.hpp"

namespace xtape::exporting {

/// Input, Output and predict, which calls `run` among the functions; and for sequences, State and step.
std::string add_interface(Code& code, const Model& model);

}  // namespace xtape::exporting
