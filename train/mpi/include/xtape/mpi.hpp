// Data-parallel training over MPI. Link xtape::mpi.
#pragma once

#include <memory>

#include <xtape/ranks.hpp>

namespace xtape {

/// The processes that `mpirun` started, for FitOptions::ranks. Starts MPI, and ends it when the result is
/// destroyed, unless the program had started it. Ranks on one host divide its threads between them.
std::unique_ptr<Ranks> connect_mpi();

}  // namespace xtape
