find_package(Threads REQUIRED)
find_package(hwy REQUIRED)
find_package(fmt REQUIRED)
find_package(absl REQUIRED)
find_package(nlohmann_json REQUIRED)
set(WOOTZ_DEPENDENCIES hwy::hwy hwy::hwy_contrib fmt::fmt absl::function_ref
  nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS} mvec)
