#pragma once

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

}  // namespace xtape
