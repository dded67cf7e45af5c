#include <xtape/cli.hpp>

#ifdef XTAPE_WITH_MPI
#include <xtape/mpi.hpp>

int main(int argc, char** argv) { return xtape::cli::run(argc, argv, xtape::connect_mpi); }
#else
int main(int argc, char** argv) { return xtape::cli::run(argc, argv); }
#endif
