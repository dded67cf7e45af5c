cmake_minimum_required(VERSION 3.25)
project(xtape VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "A small, fast C++20 framework for automatic differentiation and training")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(XTAPE_UNITY_BUILD "Compile each library as few large files: a cold build is much faster" ON)
set(CMAKE_UNITY_BUILD ${XTAPE_UNITY_BUILD})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/flags.cmake)
include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(core)
add_subdirectory(layers)
add_subdirectory(optim)
add_subdirectory(data)
add_subdirectory(train)
add_subdirectory(model)

add_library(xtape INTERFACE)
target_link_libraries(xtape INTERFACE xtape::train xtape::model xtape::onnx)
xtape_export(xtape xtape)

if(NOT PROJECT_IS_TOP_LEVEL)
  add_subdirectory(apps EXCLUDE_FROM_ALL)
  return()
endif()

add_subdirectory(apps)
include(cmake/package.cmake)

option(BUILD_TESTING "Build the tests and the examples" ON)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
