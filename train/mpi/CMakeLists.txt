xtape_library(mpi xtape::train)
# By path, so that an installed xtape asks no user to find MPI: only those who link xtape::mpi need it.
target_include_directories(xtape_mpi SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
target_compile_definitions(xtape_mpi PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS})
target_link_libraries(xtape_mpi PRIVATE ${MPI_CXX_LIBRARIES})
