cmake_minimum_required(VERSION 3.25)
project(wootz VERSION 0.1.0 LANGUAGES CXX)

option(WOOTZ_CUDA "Build the GPU back end when the CUDA toolkit is found" ON)
option(WOOTZ_PYTHON "Build the Python package" OFF)
option(WOOTZ_TESTS "Build the tests, examples and benchmarks" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

# Where the shared libraries are installed: in a wheel, beside the extension module.
if(SKBUILD)
  set(WOOTZ_LIBRARY_DIR wootz)
else()
  set(WOOTZ_LIBRARY_DIR ${CMAKE_INSTALL_LIBDIR})
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  src/core/*.cpp src/ops/*.cpp src/plan/*.cpp src/runtime/*.cpp src/cpu/*.cpp src/io/*.cpp)
add_library(wootz SHARED ${sources})
add_library(wootz::wootz ALIAS wootz)
target_compile_features(wootz PUBLIC cxx_std_20)
target_include_directories(wootz
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE src)
set_source_files_properties(src/core/version.cpp PROPERTIES
  COMPILE_DEFINITIONS WOOTZ_VERSION="${PROJECT_VERSION}")
# A contracted multiply-add would make a result depend on how it was fused.
target_compile_options(wootz PRIVATE
  -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-semantic-interposition -fopenmp-simd)
# Highway builds each kernel for AVX-512, AVX2 and the baseline. Formulas need vectors of fixed size.
target_compile_definitions(wootz PRIVATE
  "HWY_DISABLED_TARGETS=((HWY_AVX3-1)|HWY_SSE4|HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
# GCC interleaves two unrolled chains of arithmetic only if it schedules before it picks registers.
set_source_files_properties(src/cpu/unary_kernels.cpp src/cpu/binary_kernels.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns>")
target_link_options(wootz PRIVATE -Wl,-Bsymbolic-functions)
target_link_libraries(wootz PRIVATE ${WOOTZ_DEPENDENCIES})
# The libraries that one family of ops needs.
file(GLOB libraries CONFIGURE_DEPENDS cmake/libraries/*.cmake)
foreach(library ${libraries})
  include(${library})
endforeach()

if(WOOTZ_CUDA)
  add_subdirectory(src/cuda)
endif()
if(WOOTZ_PYTHON)
  add_subdirectory(python)
endif()
if(WOOTZ_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()

install(TARGETS wootz EXPORT wootz LIBRARY DESTINATION ${WOOTZ_LIBRARY_DIR})
if(NOT SKBUILD)
  include(CMakePackageConfigHelpers)
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/wootz)
  write_basic_package_version_file(wootzConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(FILES LICENSE NOTICE TYPE DOC)
  install(DIRECTORY include/wootz TYPE INCLUDE)
  install(EXPORT wootz NAMESPACE wootz:: FILE wootzConfig.cmake DESTINATION ${package_dir})
  install(FILES ${PROJECT_BINARY_DIR}/wootzConfigVersion.cmake DESTINATION ${package_dir})
endif()
