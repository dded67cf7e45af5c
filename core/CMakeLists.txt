xtape_empty_library(core xtensor fmt::fmt)
target_link_libraries(xtape_core PRIVATE Threads::Threads ZLIB::ZLIB)
xtape_compile_with(xtape_core nlohmann_json::nlohmann_json)
target_include_directories(xtape_core PRIVATE .)
foreach(part engine ops cpu files)
  target_include_directories(xtape_core PRIVATE ${part}/include)
  xtape_headers(xtape_core ${part}/include)
endforeach()

# Adds sources that a unity build compiles as one.
set_target_properties(xtape_core PROPERTIES UNITY_BUILD_MODE GROUP)
function(xtape_core_sources group)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(xtape_core PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endfunction()

xtape_core_sources(ops ops/*.cpp ops/trace/*.cpp)
xtape_core_sources(arrays ops/arrays/*.cpp)
xtape_core_sources(images ops/images/*.cpp)
xtape_core_sources(files files/*.cpp)
# Tensor, tape, pool and loops are one, so that the many short calls between them are inlined.
xtape_core_sources(engine engine/*.cpp cpu/*.cpp cpu/loops/*.cpp cpu/threads/*.cpp)

# On their own, the sources that use xtensor are linked only into programs that call them.
set_source_files_properties(ops/print.cpp ops/arrays/special.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Or g++ keeps its selections as branches, and does not vectorise them.
set_source_files_properties(ops/arrays/special.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)

include(../cmake/kernels.cmake)
