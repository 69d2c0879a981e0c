# An installed library is preferred; otherwise a pinned release is fetched and built.
include(FetchContent)

set(BUILD_TESTING OFF)
set(HWY_ENABLE_CONTRIB OFF)
set(HWY_ENABLE_EXAMPLES OFF)
set(HWY_ENABLE_INSTALL OFF)
set(HWY_ENABLE_TESTS OFF)
set(FMT_INSTALL OFF)
set(ABSL_PROPAGATE_CXX_STD ON)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)

macro(wootz_dependency name minimum repository tag)
  find_package(${name} ${minimum} QUIET)
  if(NOT ${name}_FOUND)
    FetchContent_Declare(${name}
      GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON SYSTEM)
    FetchContent_MakeAvailable(${name})
  endif()
endmacro()

find_package(Threads REQUIRED)
wootz_dependency(hwy "" google/highway 1.0.3)
wootz_dependency(fmt 9 fmtlib/fmt 9.1.0)
wootz_dependency(absl "" abseil/abseil-cpp 20220623.1)
wootz_dependency(nlohmann_json 3 nlohmann/json v3.11.2)

set(WOOTZ_DEPENDENCIES
  $<IF:$<TARGET_EXISTS:hwy::hwy>,hwy::hwy,hwy>
  fmt::fmt absl::function_ref nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND WOOTZ_DEPENDENCIES mvec)
endif()
