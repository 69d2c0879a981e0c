find_package(CUDAToolkit REQUIRED)
find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(wootz_cuda_tests ${sources})
target_include_directories(wootz_cuda_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(wootz_cuda_tests PRIVATE -O0)
target_link_libraries(wootz_cuda_tests PRIVATE
  wootz wootz_cuda CUDA::cudart_static fmt::fmt absl::function_ref GTest::gtest_main)
add_test(NAME cuda COMMAND wootz_cuda_tests)
set_tests_properties(cuda PROPERTIES RUN_SERIAL ON)  # One of them fills the GPU.
