#pragma once

#include <string_view>

#include <xtape/tensor.hpp>

namespace xtape {

/// Multiplies the operands, and sums over each letter that the output lacks: "bij,bjk->bik" is a batched
/// matmul. A letter repeated in one operand takes its diagonal, "..." stands for any axes, and extents of 1
/// broadcast. Without "->" the output is the "..." and then the letters that occur once, in alphabetical
/// order.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

}  // namespace xtape
