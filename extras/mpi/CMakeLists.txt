set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET GLOBAL COMPONENTS CXX)
xtape_leave_out_unless(mpi "MPI_CXX_FOUND=Open MPI or another MPI")

xtape_library(mpi xtape::train)
target_include_directories(xtape_mpi SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
target_compile_definitions(xtape_mpi PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS})
xtape_link_if_called(xtape_mpi ${MPI_CXX_LIBRARIES})
