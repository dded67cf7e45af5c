xtape_library(model xtape::layers xtape::encoding)
target_include_directories(xtape_model PRIVATE ../data/tables/src ../data/encoding/src)
xtape_compile_with(xtape_model nlohmann_json::nlohmann_json)

# An exported header carries the library's own matching of categories, and the few loops that run a network.
set(embedded "")
set(runtime src/export/header/runtime)
foreach(source ../data/tables/src/keys.hpp ${runtime}/categories.hpp ${runtime}/vectors.hpp ${runtime}/functions.hpp
               ${runtime}/kernels.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(APPEND embedded "${text}")
endforeach()
file(CONFIGURE OUTPUT generated/embedded_sources.hpp @ONLY CONTENT
     "#pragma once\ninline constexpr char embedded_sources[] = R\"source(@embedded@)source\";\n")
target_include_directories(xtape_model PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_subdirectory(onnx)
