include(CheckLanguage)
if(NOT DEFINED CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(CMAKE_CUDA_COMPILER nvcc PATHS /usr/local/cuda/bin)
endif()
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  cmake_path(GET CMAKE_CUDA_COMPILER PARENT_PATH CUDAToolkit_BIN_DIR)
  find_package(CUDAToolkit 12.8 QUIET)
endif()
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::nvrtc)
  message(STATUS "No CUDA toolkit of version 12.8 or later: building without the GPU back end")
  return()
endif()

# Kernels built ahead of time target this machine's GPUs. Without one they are PTX, which the
# driver finishes for any GPU from compute capability 7.5.
if(DEFINED CMAKE_CUDA_ARCHITECTURES OR DEFINED ENV{CUDAARCHS})
  enable_language(CUDA)
else()
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual)
  enable_language(CUDA)
  if(CMAKE_CUDA_ARCHITECTURES_NATIVE MATCHES "^[0-9]")
    string(REPLACE "-real" "" CMAKE_CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES_NATIVE}")
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${CMAKE_CUDA_ARCHITECTURES} CACHE STRING "CUDA architectures" FORCE)
endif()
set(CMAKE_CUDA_FLAGS_RELEASE "-O2 -DNDEBUG")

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

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)
add_library(wootz_cuda SHARED ${sources} embedded_headers.cpp)
set_target_properties(wootz_cuda PROPERTIES
  CUDA_STANDARD 20
  CUDA_RUNTIME_LIBRARY Static
  INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(wootz_cuda PRIVATE ${root}/src ${XXHASH_INCLUDE_DIR})
target_compile_options(wootz_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--fmad=false>")
# The driver is not linked: the runtime looks for it, so the library loads without one.
target_link_libraries(wootz_cuda PRIVATE
  wootz CUDA::cudart_static CUDA::nvrtc fmt::fmt absl::function_ref Threads::Threads)
target_link_options(wootz_cuda PRIVATE "LINKER:-Bsymbolic-functions,--as-needed")

install(TARGETS wootz_cuda LIBRARY DESTINATION ${WOOTZ_LIBRARY_DIR})
