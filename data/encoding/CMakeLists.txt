xtape_library(encoding xtape::data xtape::tables)
target_include_directories(xtape_encoding PRIVATE ../tables/src)
xtape_compile_with(xtape_encoding nlohmann_json::nlohmann_json)
