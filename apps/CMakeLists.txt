find_package(CLI11 QUIET)
if(NOT CLI11_FOUND AND NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
find_package(CLI11 REQUIRED)

xtape_library(cli xtape::xtape)
xtape_compile_with(xtape_cli CLI11::CLI11 nlohmann_json::nlohmann_json)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp) # BOOTSTRAP
add_executable(xtape_program main.cpp)
target_link_libraries(xtape_program PRIVATE xtape::cli)
set_target_properties(xtape_program PROPERTIES OUTPUT_NAME xtape RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS xtape_program)
endif() # BOOTSTRAP
