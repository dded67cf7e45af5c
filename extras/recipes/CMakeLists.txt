xtape_leave_out_unless(recipes model images)

xtape_library(recipes xtape::train xtape::model xtape::images)
xtape_compile_with(xtape_recipes nlohmann_json::nlohmann_json)
