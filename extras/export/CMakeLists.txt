xtape_library(export xtape::core)
# An exported header carries the few loops that run a network.
set(runtime src/header/runtime)
xtape_embed(xtape_export runtime_sources ${runtime}/vectors.hpp ${runtime}/functions.hpp ${runtime}/kernels.hpp)
