xtape_library(data xtape::core)

add_subdirectory(tables)
add_subdirectory(encoding)
add_subdirectory(images)
