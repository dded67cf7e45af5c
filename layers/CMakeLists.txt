xtape_library(layers xtape::core)
