add_executable(xtape_timer timer.cpp)
target_link_libraries(xtape_timer PRIVATE xtape::train nlohmann_json::nlohmann_json)
target_include_directories(xtape_timer PRIVATE ${PROJECT_SOURCE_DIR}/apps/src)

add_executable(xtape_scaling scaling.cpp)
target_link_libraries(xtape_scaling PRIVATE xtape::xtape)
target_include_directories(xtape_scaling PRIVATE ${PROJECT_SOURCE_DIR}/apps/src)
