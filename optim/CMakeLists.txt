xtape_library(optim xtape::layers)
xtape_compile_with(xtape_optim nlohmann_json::nlohmann_json)
