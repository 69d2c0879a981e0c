find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cpp/*.cpp)
add_executable(wootz_tests ${sources})
target_compile_options(wootz_tests PRIVATE -O0)
target_link_libraries(wootz_tests PRIVATE wootz::wootz GTest::gtest_main Threads::Threads)
add_test(NAME cpp COMMAND wootz_tests)

if(TARGET wootz_cuda)
  add_subdirectory(cuda)
endif()
