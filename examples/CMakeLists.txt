# This folder is also a project of its own, which builds against an installed Wootz:
#   cmake -S examples -B out -DCMAKE_PREFIX_PATH=PREFIX && cmake --build out
cmake_minimum_required(VERSION 3.25)
project(wootz_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(wootz REQUIRED)
endif()

add_executable(language_model language_model.cpp)
target_link_libraries(language_model PRIVATE wootz::wootz)
