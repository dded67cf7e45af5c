# Only the command line and programs that ask for xtape::images need these libraries.
find_library(XTAPE_LIBPNG png)
find_library(XTAPE_TURBOJPEG turbojpeg)
find_library(XTAPE_LIBEXIF exif)
if(NOT (XTAPE_LIBPNG AND XTAPE_TURBOJPEG AND XTAPE_LIBEXIF))
  if(PROJECT_IS_TOP_LEVEL)
    message(FATAL_ERROR "Reading images needs libpng, libjpeg-turbo's TurboJPEG and libexif")
  endif()
  return()
endif()

xtape_library(images xtape::encoding)
target_include_directories(xtape_images PRIVATE ../tables/src)
target_link_libraries(xtape_images PRIVATE ${XTAPE_LIBPNG} ${XTAPE_TURBOJPEG} ${XTAPE_LIBEXIF})
