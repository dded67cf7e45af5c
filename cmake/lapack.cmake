# Gives a target a private copy of the reference LAPACK routines that it calls. They have no threads, buffers or
# settings, and no name that another BLAS or LAPACK in the same program could take or be taken for.
set(XTAPE_LAPACK_ROUTINES gelsy geqrf gesdd gesvx getrf getrs orgqr ormqr potrf syevd trcon)
# What those call in turn comes from the reference archives too, except these, which core/src/lapack/blas.cpp defines.
set(XTAPE_BLAS_ROUTINES gemm gemv ger lange nrm2 symv syr2 syr2k syrk trmm trsm)

# Debian keeps the reference archives in these subfolders, and links the plain names to whichever BLAS is preferred.
set(debian_folder /usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
find_library(XTAPE_LAPACK liblapack.a PATH_SUFFIXES lapack PATHS ${debian_folder} REQUIRED)
find_library(XTAPE_BLAS libblas.a PATH_SUFFIXES blas PATHS ${debian_folder} REQUIRED)
# Only its headers: its CMake package would link the system's BLAS.
find_path(XTAPE_XTENSOR_BLAS_INCLUDE xtensor-blas/xblas_config.hpp REQUIRED)

function(xtape_add_lapack target caller)
  set(replaced xerbla_ _gfortran_concat_string)
  foreach(precision s d)
    foreach(routine IN LISTS XTAPE_BLAS_ROUTINES)
      list(APPEND replaced ${precision}${routine}_)
    endforeach()
    foreach(routine IN LISTS XTAPE_LAPACK_ROUTINES)
      set(symbol ${precision}${routine}_)
      list(APPEND link -Wl,--undefined=${symbol})
      list(APPEND rename --redefine-sym=${symbol}=xtape_${symbol})
      list(APPEND hide_others --keep-global-symbol=xtape_${symbol})
      list(APPEND definitions ${symbol}=xtape_${symbol})
    endforeach()
  endforeach()
  foreach(symbol IN LISTS replaced)
    list(APPEND link -Wl,--wrap=${symbol})
    list(APPEND rename --redefine-sym=__wrap_${symbol}=xtape_${symbol})
  endforeach()

  add_custom_command(OUTPUT reference_lapack.o DEPENDS ${XTAPE_LAPACK} ${XTAPE_BLAS} VERBATIM
                     COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib ${link} ${XTAPE_LAPACK} ${XTAPE_BLAS}
                             -o reference_lapack.o
                     COMMAND ${CMAKE_OBJCOPY} ${rename} reference_lapack.o
                     COMMAND ${CMAKE_OBJCOPY} ${hide_others} reference_lapack.o)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/reference_lapack.o)
  target_include_directories(${target} SYSTEM PRIVATE ${XTAPE_XTENSOR_BLAS_INCLUDE})
  # The namespace is renamed too, or the linker would merge these templates with those of a user's xtensor-blas.
  set_source_files_properties(${caller} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                              COMPILE_DEFINITIONS "${definitions};cxxlapack=xtape_cxxlapack")
endfunction()
