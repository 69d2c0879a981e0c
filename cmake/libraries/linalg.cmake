# The reference LAPACK, linked statically and privately so that it runs on src/cpu/linalg/blas.cpp
# and meets no other BLAS in the process. Debian: liblapack-dev, libblas-dev and liblapacke-dev.
find_path(WOOTZ_LAPACK_HEADERS lapack.h REQUIRED)
find_library(WOOTZ_LAPACK NAMES liblapack_pic.a liblapack.a REQUIRED)
find_library(WOOTZ_BLAS NAMES libblas.a PATH_SUFFIXES blas REQUIRED)
find_library(WOOTZ_FORTRAN NAMES libgfortran.so.5 gfortran REQUIRED)

target_include_directories(wootz SYSTEM PRIVATE ${WOOTZ_LAPACK_HEADERS})
target_link_libraries(wootz PRIVATE
  ${WOOTZ_LAPACK} ${WOOTZ_BLAS} absl::fixed_array
  -Wl,--push-state,--as-needed ${WOOTZ_FORTRAN} -Wl,--pop-state)
foreach(archive ${WOOTZ_LAPACK} ${WOOTZ_BLAS})
  cmake_path(GET archive FILENAME name)
  target_link_options(wootz PRIVATE LINKER:--exclude-libs,${name})
endforeach()
# The routines of src/cpu/linalg/shortcuts.cpp.
foreach(routine larfg lasr lange lansy sytrd laed4 lasd4)
  target_link_options(wootz PRIVATE LINKER:--wrap=s${routine}_ LINKER:--wrap=d${routine}_)
endforeach()
