add_subdirectory(data)

xtape_library(train xtape::optim xtape::data)
