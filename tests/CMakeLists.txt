find_package(Catch2 REQUIRED)
find_library(XTAPE_RAPIDCHECK rapidcheck REQUIRED)

add_library(xtape_testing STATIC support/testing.cpp)
target_include_directories(xtape_testing PUBLIC support)
target_compile_definitions(xtape_testing PRIVATE XTAPE_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(xtape_testing PUBLIC xtape::core Catch2::Catch2WithMain)

# A program that passes by its exit status, run in a folder of its own.
function(xtape_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE xtape::xtape)
  # The time goes into the libraries, and unoptimised callers compile several times faster.
  target_compile_options(${name} PRIVATE -O0)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/scratch/${name})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/scratch/${name})
endfunction()

add_custom_target(unit_tests)
foreach(folder core core/arrays core/files core/linalg layers optim data train model apps realtime)
  get_filename_component(name ${folder} NAME)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  xtape_test_program(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE xtape_testing ${XTAPE_RAPIDCHECK})
  target_compile_definitions(test_${name} PRIVATE XTAPE_COMPILER="${CMAKE_CXX_COMPILER}")
  add_dependencies(unit_tests test_${name})
endforeach()

target_link_libraries(test_core PRIVATE TBB::tbb)
target_link_libraries(test_data PRIVATE xtape::images)
target_link_libraries(test_apps PRIVATE xtape::images)
target_compile_definitions(test_apps PRIVATE XTAPE_PROGRAM="$<TARGET_FILE:xtape_program>")
add_dependencies(test_apps xtape_program)
if(TARGET xtape::mpi)
  target_compile_definitions(test_apps PRIVATE XTAPE_MPIRUN="${MPIEXEC_EXECUTABLE}"
                                               XTAPE_MPI_HOST="$<TARGET_FILE:mpi_host>")
  add_executable(mpi_host mpi/host.cpp)
  target_link_libraries(mpi_host PRIVATE xtape::mpi MPI::MPI_CXX)
  add_dependencies(test_apps mpi_host)
endif()

include(docs.cmake)

option(XTAPE_FUZZ "Build the libFuzzer targets, with clang" OFF)
if(XTAPE_FUZZ)
  add_subdirectory(fuzz)
endif()
