xtape_library(train xtape::optim xtape::data)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET GLOBAL COMPONENTS CXX)
if(MPI_CXX_FOUND)
  add_subdirectory(mpi)
endif()
