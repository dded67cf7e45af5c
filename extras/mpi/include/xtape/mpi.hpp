// Data-parallel training over MPI. Link xtape::mpi.
#pragma once

#include <memory>

#include <xtape/ranks.hpp>

namespace xtape {

/// The processes that `mpirun` started, for FitOptions::ranks. Every rank calls it, as often as it likes.
/// Unless the program has started MPI, this does, and ends it at exit. While any result lives, ranks that
/// share cores divide the threads between them. A call of MPI that fails is an E_IO.
std::unique_ptr<Ranks> connect_mpi();

}  // namespace xtape
