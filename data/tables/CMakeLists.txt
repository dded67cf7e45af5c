xtape_library(tables xtape::core)
target_link_libraries(xtape_tables PRIVATE ${XTAPE_LIBCSV} ${XTAPE_UTF8PROC} Iconv::Iconv ZLIB::ZLIB)
target_include_directories(xtape_tables SYSTEM PRIVATE ${XTAPE_UTF8PROC_INCLUDE})
