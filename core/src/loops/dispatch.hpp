#pragma once

#include <xtape/runtime.hpp>

#include "kernels/table.hpp"

namespace xtape {

/// The kernels of the instruction set in use.
const kernels::Table& kernel_table();

template <class T>
const kernels::Loops<T>& loops() {
  return kernel_table();
}

template <class T>
const kernels::FloatLoops<T>& float_loops() {
  return kernel_table();
}

/// How the instruction set in use multiplies bfloat16.
kernels::Operands bfloat16_operands();

/// What a product of T multiplies at this precision.
template <class T>
kernels::Operands operands_for(Precision precision = product_precision()) {
  return std::is_same_v<T, float> && precision == Precision::bfloat16 ? bfloat16_operands()
                                                                      : kernels::Operands::exact;
}

}  // namespace xtape
