# A user's project: it takes xtape from the git URL in XTAPE_URL if there is one, else from an install.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

if(XTAPE_URL)
  include(FetchContent)
  FetchContent_Declare(xtape GIT_REPOSITORY ${XTAPE_URL} GIT_TAG ${XTAPE_COMMIT})
  FetchContent_MakeAvailable(xtape)
else()
  find_package(xtape 0.2 REQUIRED)
endif()

file(READ ../../README.md readme)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${readme}")
file(CONFIGURE OUTPUT readme.cpp CONTENT "@CMAKE_MATCH_1@" @ONLY)
add_executable(readme ${CMAKE_CURRENT_BINARY_DIR}/readme.cpp)
target_link_libraries(readme PRIVATE xtape::xtape)

add_executable(regression ../../examples/regression.cpp)
target_link_libraries(regression PRIVATE xtape::xtape)

add_executable(arithmetic arithmetic.cpp)
target_link_libraries(arithmetic PRIVATE xtape::core)

if(TARGET xtape::linalg)
  add_executable(gaussian_process ../../examples/gaussian_process.cpp)
  target_link_libraries(gaussian_process PRIVATE xtape::xtape)
endif()
