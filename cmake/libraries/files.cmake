# Debian's CMake package of libzip needs its command-line tools, so the library is found by name.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)
find_package(ZLIB REQUIRED)
target_include_directories(wootz SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
target_link_libraries(wootz PRIVATE ${LIBZIP_LIBRARY} ZLIB::ZLIB)
