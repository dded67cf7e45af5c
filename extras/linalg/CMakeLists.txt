find_package(LAPACK QUIET)
# Only its headers: its CMake package would link every program to a BLAS.
find_path(XTAPE_XTENSOR_BLAS_INCLUDE xtensor-blas/xblas_config.hpp)
xtape_leave_out_unless(linalg "LAPACK_FOUND=OpenBLAS or another LAPACK" XTAPE_XTENSOR_BLAS_INCLUDE=xtensor-blas)

xtape_library(linalg xtape::core)
target_include_directories(xtape_linalg SYSTEM PRIVATE ${XTAPE_XTENSOR_BLAS_INCLUDE})
xtape_link_if_called(xtape_linalg ${LAPACK_LINKER_FLAGS} ${LAPACK_LIBRARIES})

include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_LIBRARIES ${LAPACK_LIBRARIES})
set(CMAKE_REQUIRED_QUIET ON)
check_cxx_source_compiles([[extern "C" int openblas_get_num_threads(); int main() { return openblas_get_num_threads(); }]]
                          XTAPE_LAPACK_IS_OPENBLAS)
if(XTAPE_LAPACK_IS_OPENBLAS)
  target_compile_definitions(xtape_linalg PRIVATE XTAPE_OPENBLAS)
endif()
