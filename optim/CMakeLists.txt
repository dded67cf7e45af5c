xtape_library(optim xtape::layers)
