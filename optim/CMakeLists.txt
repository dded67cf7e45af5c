xtape_library(optim xtape::layers)
target_link_libraries(xtape_optim PRIVATE ZLIB::ZLIB)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  add_subdirectory(mpi)
endif()
