xtape_leave_out_unless(model encoding)

xtape_library(model xtape::layers xtape::encoding xtape::export)
xtape_compile_with(xtape_model nlohmann_json::nlohmann_json)
# An exported header carries the library's own matching of categories.
xtape_embed(xtape_model category_sources ../tables/include/xtape/detail/keys.hpp src/header/runtime/categories.hpp)
