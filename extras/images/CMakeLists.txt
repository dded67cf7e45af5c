find_path(XTAPE_LIBPNG_INCLUDE png.h)
find_library(XTAPE_LIBPNG png)
find_path(XTAPE_TURBOJPEG_INCLUDE turbojpeg.h)
find_library(XTAPE_TURBOJPEG turbojpeg)
find_path(XTAPE_LIBEXIF_INCLUDE libexif/exif-data.h)
find_library(XTAPE_LIBEXIF exif)
xtape_leave_out_unless(images encoding XTAPE_LIBPNG=libpng XTAPE_LIBPNG_INCLUDE=libpng XTAPE_TURBOJPEG=libturbojpeg
                       XTAPE_TURBOJPEG_INCLUDE=libturbojpeg XTAPE_LIBEXIF=libexif XTAPE_LIBEXIF_INCLUDE=libexif)

xtape_library(images xtape::encoding)
target_include_directories(xtape_images SYSTEM PRIVATE ${XTAPE_LIBPNG_INCLUDE} ${XTAPE_TURBOJPEG_INCLUDE}
                           ${XTAPE_LIBEXIF_INCLUDE})
xtape_link_if_called(xtape_images ${XTAPE_LIBPNG} ${XTAPE_TURBOJPEG} ${XTAPE_LIBEXIF})
