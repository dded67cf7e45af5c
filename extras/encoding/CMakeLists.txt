xtape_leave_out_unless(encoding tables)

xtape_library(encoding xtape::data xtape::tables)
xtape_compile_with(xtape_encoding nlohmann_json::nlohmann_json)
