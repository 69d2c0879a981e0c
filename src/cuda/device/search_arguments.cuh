#pragma once

// For host C++ and NVRTC alike.
namespace wootz::cuda::search {

struct Arguments {
  const void* table;
  const void* values;
  void* output;
  void* windows;  ///< One for each bucket, unless they are in shared memory or there is one bucket.
  long long entries;
  long long count;  ///< Of values.
  int buckets;
};

}  // namespace wootz::cuda::search
