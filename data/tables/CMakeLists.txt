xtape_library(tables xtape::core)
target_link_libraries(xtape_tables PRIVATE ${XTAPE_LIBCSV})
