xtape_library(data xtape::core)
