xtape_library(core xtensor fmt::fmt)
target_link_libraries(xtape_core PRIVATE TBB::tbb ZLIB::ZLIB ${XTAPE_OPENBLAS})
xtape_compile_with(xtape_core xtensor-blas nlohmann_json::nlohmann_json)
