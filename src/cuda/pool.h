#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <mutex>
#include <unordered_map>
#include <vector>

#include "core/memory.h"

namespace wootz::cuda {

/// Device memory for work on one stream, whose order makes a released block reusable at once.
/// Blocks are aligned and padded to 256 bytes. A list for each size serves repeated requests with
/// no call to CUDA; behind the lists, the driver's pool splits and joins blocks as sizes drift.
class Pool final : public MemorySource {
 public:
  /// `context` is current, and `capacity` is the size of the device's memory.
  Pool(int device, CUcontext context, cudaStream_t stream, size_t capacity);

  /// Throws OutOfMemory after giving all unused memory back to the device and trying again.
  Memory allocate(size_t bytes);
  void release(std::byte* data, size_t bytes) noexcept override;

  /// The lists, and what the driver's pool holds unused and could give back.
  size_t cache_size();
  /// Gives all of that back to the device, if it is more than `bytes`.
  void shrink_cache(size_t bytes);

 private:
  std::byte* reuse(size_t bytes);
  /// Null if the device has no room.
  std::byte* ask_driver(size_t bytes);
  /// Hands the lists' blocks to the driver's pool, if they hold more than `limit` bytes.
  void empty_lists_over(size_t limit);
  /// Gives the unused memory of the driver's pool back to the device.
  void trim();
  size_t unused_bytes();

  const int device_;
  CUcontext context_;
  cudaStream_t stream_;
  const size_t capacity_;
  cudaMemPool_t driver_pool_ = nullptr;

  std::mutex mutex_;
  std::unordered_map<size_t, std::vector<std::byte*>> lists_;
  size_t listed_bytes_ = 0;
  /// What `trim` could not give back, since it shares the driver's chunks with live blocks.
  size_t stranded_bytes_ = 0;
};

}  // namespace wootz::cuda
