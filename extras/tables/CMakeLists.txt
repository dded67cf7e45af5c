find_path(XTAPE_LIBCSV_INCLUDE csv.h)
find_library(XTAPE_LIBCSV csv)
find_path(XTAPE_UTF8PROC_INCLUDE utf8proc.h)
find_library(XTAPE_UTF8PROC utf8proc)
find_package(Iconv QUIET) # part of the C library, except in a conda environment
xtape_leave_out_unless(tables XTAPE_LIBCSV=libcsv XTAPE_LIBCSV_INCLUDE=libcsv XTAPE_UTF8PROC=utf8proc
                       XTAPE_UTF8PROC_INCLUDE=utf8proc Iconv_FOUND=libiconv)

xtape_library(tables xtape::core)
target_include_directories(xtape_tables SYSTEM PRIVATE ${XTAPE_LIBCSV_INCLUDE} ${XTAPE_UTF8PROC_INCLUDE}
                           ${Iconv_INCLUDE_DIRS})
target_link_libraries(xtape_tables PRIVATE ZLIB::ZLIB)
xtape_link_if_called(xtape_tables ${XTAPE_LIBCSV} ${XTAPE_UTF8PROC} ${Iconv_LIBRARIES})
