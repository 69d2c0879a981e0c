find_package(benchmark REQUIRED)
add_executable(wootz_bench families.cpp)
target_link_libraries(wootz_bench PRIVATE wootz::wootz benchmark::benchmark)
add_test(NAME bench_runs COMMAND wootz_bench --benchmark_filter=/1000/ --benchmark_min_time=0.001)
