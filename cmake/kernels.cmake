# The one kernel source, for one instruction set. Each gets its own namespaces, so that the linker
# cannot put one set's code into another's path.
function(xtape_kernels set instructions)
  add_library(xtape_${set} OBJECT cpu/kernels/kernels.cpp)
  set_target_properties(xtape_${set} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(xtape_${set} PRIVATE cpu/include)
  target_link_libraries(xtape_${set} PRIVATE xsimd)
  target_compile_features(xtape_${set} PRIVATE cxx_std_20)
  target_compile_definitions(xtape_${set} PRIVATE XTAPE_SET=${set} xsimd=xsimd_${set})
  # Aligned, a product's inner loop fits two cache lines, which counts when the core is shared. g++ would make
  # a second, unaligned copy of it, turn short copying loops into calls, and copy each loop for each test in it.
  set(for_gnu -fno-version-loops-for-strides -fno-tree-loop-distribute-patterns -fno-unswitch-loops
              -Wno-maybe-uninitialized -Wno-uninitialized)
  target_compile_options(xtape_${set} PRIVATE $<IF:$<CONFIG:Debug>,-O2,-O3> -falign-loops=64 -ffp-contract=fast
                         -fno-math-errno -fno-trapping-math -fwrapv -Wno-psabi "$<$<CXX_COMPILER_ID:GNU>:${for_gnu}>"
                         "SHELL:${instructions}")
  # xsimd converts every lane to an integer, and then discards those that were out of range.
  target_compile_options(xtape_${set} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=float-cast-overflow>)
  target_sources(xtape_core PRIVATE $<TARGET_OBJECTS:xtape_${set}>)
  string(TOUPPER XTAPE_HAS_${set} is_built)
  target_compile_definitions(xtape_core PRIVATE ${is_built})
endfunction()

set(XTAPE_WIDE_KERNELS ON CACHE STRING "On x86: ON for AVX2 and AVX-512 kernels, avx2, or OFF, which is far slower")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(baseline "-march=x86-64 -mno-sse3") # whatever a parent project has turned on
  xtape_kernels(sse2 "${baseline}")
  if(XTAPE_WIDE_KERNELS)
    xtape_kernels(avx2 "${baseline} -mavx2 -mfma")
    set_target_properties(xtape_sse2 PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # tools need to see the source once
  endif()
  if(XTAPE_WIDE_KERNELS AND NOT XTAPE_WIDE_KERNELS STREQUAL avx2)
    xtape_kernels(avx512 "${baseline} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma -mprefer-vector-width=512")
    set_target_properties(xtape_avx512 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
else()
  xtape_kernels(neon "")
endif()
