# GCC interleaves the generator's chains of rounds only if it schedules before it picks registers.
set_source_files_properties(src/cpu/random_bits.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns>")
