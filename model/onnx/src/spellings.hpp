#pragma once

#include <xtape/encoding.hpp>

#include "onnx_file.hpp"

namespace xtape::exporting {

/// From strings to float64: each one's category, NaN if it is missing, or else the count of categories.
Name add_category_index(OnnxFile& file, const Name& cells, const Feature& feature);

}  // namespace xtape::exporting
