# Every kernel is compiled at run time, for the GPU at hand, so nvcc builds nothing here.
find_package(CUDAToolkit 12.8 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::nvrtc)
  message(STATUS "No CUDA toolkit of version 12.8 or later: building without the GPU back end")
  return()
endif()

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

set(root ${PROJECT_SOURCE_DIR})
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${root}
  device/* ${root}/src/scalar/* ${root}/include/wootz/scalar_ops.def)
list(TRANSFORM headers PREPEND ${root}/ OUTPUT_VARIABLE header_paths)
add_custom_command(OUTPUT embedded_headers.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${root} "-DHEADERS=${headers}" -DOUTPUT=embedded_headers.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_headers.cmake
  DEPENDS embed_headers.cmake ${header_paths}
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(wootz_cuda SHARED ${sources} embedded_headers.cpp)
set_target_properties(wootz_cuda PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(wootz_cuda PRIVATE ${root}/src ${XXHASH_INCLUDE_DIR})
target_compile_options(wootz_cuda PRIVATE -fno-semantic-interposition)
# The driver is not linked: the runtime looks for it, so the library loads without one.
target_link_libraries(wootz_cuda PRIVATE
  wootz CUDA::cudart_static CUDA::nvrtc fmt::fmt absl::function_ref Threads::Threads
  ${CMAKE_DL_LIBS})
target_link_options(wootz_cuda PRIVATE "LINKER:-Bsymbolic-functions,--as-needed")

install(TARGETS wootz_cuda LIBRARY DESTINATION ${WOOTZ_LIBRARY_DIR})
