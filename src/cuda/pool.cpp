#include "cuda/pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cuda/context.h"
#include "cuda/launcher.h"

namespace wootz::cuda {
namespace {

// Eight sizes to each doubling, until the steps are as large as the device's pages.
size_t block_size(size_t bytes) {
  const size_t step = std::clamp<size_t>(std::bit_floor(bytes) / 8, 256, size_t{2} << 20);
  return std::max<size_t>(1, (bytes + step - 1) / step) * step;
}

}  // namespace

Pool::Pool(int device, CUcontext context, cudaStream_t stream, size_t capacity)
    : device_(device), context_(context), stream_(stream), capacity_(capacity) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  check(cudaMemPoolCreate(&driver_pool_, &properties), "Creating a memory pool");
  uint64_t keep = UINT64_MAX;
  check(cudaMemPoolSetAttribute(driver_pool_, cudaMemPoolAttrReleaseThreshold, &keep),
        "Creating a memory pool");
}

Memory Pool::allocate(size_t bytes) {
  const size_t size = block_size(bytes);
  std::byte* data = reuse(size);
  if (data == nullptr && size <= capacity_) {
    const ContextScope scope(context_);
    shrink_cache(memory_ledger().cache_allowance(size));
    empty_lists_over(capacity_ / 16);
    data = ask_driver(size);
    if (data == nullptr) {
      empty_lists_over(0);
      trim();
      data = ask_driver(size);
      if (data == nullptr) trim();  // A request that fails leaves the pool with all that it got.
    }
  }
  if (data != nullptr) return {data, size, this};
  throw OutOfMemory(fmt::format("[eval] Cannot allocate {} bytes on GPU {}, which has {} in all.",
                                bytes, device_, capacity_));
}

void Pool::release(std::byte* data, size_t bytes) noexcept {
  if (is_forked_child()) return;
  const std::lock_guard lock(mutex_);
  lists_[bytes].push_back(data);
  listed_bytes_ += bytes;
}

size_t Pool::cache_size() {
  const ContextScope scope(context_);
  const size_t unused = unused_bytes();
  const std::lock_guard lock(mutex_);
  stranded_bytes_ = std::min(stranded_bytes_, unused);
  return listed_bytes_ + unused - stranded_bytes_;
}

void Pool::shrink_cache(size_t bytes) {
  if (bytes >= capacity_ || cache_size() <= bytes) return;
  const ContextScope scope(context_);
  empty_lists_over(0);
  trim();
}

std::byte* Pool::reuse(size_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto list = lists_.find(bytes);
  if (list == lists_.end() || list->second.empty()) return nullptr;
  std::byte* data = list->second.back();
  list->second.pop_back();
  listed_bytes_ -= bytes;
  return data;
}

std::byte* Pool::ask_driver(size_t bytes) {
  void* data = nullptr;
  const cudaError_t status = cudaMallocFromPoolAsync(&data, bytes, driver_pool_, stream_);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "Allocating memory");
  return static_cast<std::byte*>(data);
}

void Pool::trim() {
  check(cudaStreamSynchronize(stream_), "Waiting for the device");
  check(cudaMemPoolTrimTo(driver_pool_, 0), "Freeing memory");
  const size_t left = unused_bytes();
  const std::lock_guard lock(mutex_);
  stranded_bytes_ = left;
}

size_t Pool::unused_bytes() {
  const auto bytes = [this](cudaMemPoolAttr attribute) {
    uint64_t value = 0;
    check(cudaMemPoolGetAttribute(driver_pool_, attribute, &value), "Measuring the memory pool");
    return value;
  };
  const uint64_t used = bytes(cudaMemPoolAttrUsedMemCurrent);
  const uint64_t reserved = bytes(cudaMemPoolAttrReservedMemCurrent);
  return reserved - std::min(used, reserved);
}

void Pool::empty_lists_over(size_t limit) {
  decltype(lists_) lists;
  {
    const std::lock_guard lock(mutex_);
    if (listed_bytes_ <= limit) return;
    lists.swap(lists_);
    listed_bytes_ = 0;
  }
  for (const auto& [size, blocks] : lists) {
    for (std::byte* block : blocks) check(cudaFreeAsync(block, stream_), "Freeing memory");
  }
}

}  // namespace wootz::cuda
