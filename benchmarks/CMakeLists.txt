add_executable(xtape_timer timer.cpp)
target_link_libraries(xtape_timer PRIVATE xtape::train nlohmann_json::nlohmann_json)
target_include_directories(xtape_timer PRIVATE ${PROJECT_SOURCE_DIR}/apps/src)

add_executable(xtape_scaling scaling.cpp)
target_link_libraries(xtape_scaling PRIVATE xtape::xtape)
target_include_directories(xtape_scaling PRIVATE ${PROJECT_SOURCE_DIR}/apps/src)

add_executable(xtape_cores cores.cpp)
target_link_libraries(xtape_cores PRIVATE xtape::cli)
target_include_directories(xtape_cores PRIVATE ${PROJECT_SOURCE_DIR}/apps/src ${PROJECT_SOURCE_DIR}/core/src)
