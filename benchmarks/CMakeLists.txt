if(NOT (TARGET xtape::cli AND TARGET xtape::linalg))
  return()
endif()

add_executable(xtape_timer timer.cpp)
target_link_libraries(xtape_timer PRIVATE xtape::cli nlohmann_json::nlohmann_json)

add_executable(xtape_scaling scaling.cpp)
target_link_libraries(xtape_scaling PRIVATE xtape::cli)
