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

add_executable(regression ../../examples/regression.cpp)
target_link_libraries(regression PRIVATE xtape::xtape)

add_executable(arithmetic arithmetic.cpp)
target_link_libraries(arithmetic PRIVATE xtape::core)
