#include "cuda/queue.h"

namespace wootz::cuda {
namespace {

cudaStream_t create_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "Creating a stream");
  return stream;
}

}  // namespace

Queue::Queue(int device, CUcontext context, const cudaDeviceProp& properties)
    : context(context),
      stream(create_stream()),
      download_stream(create_stream()),
      limits{properties.multiProcessorCount, properties.sharedMemPerBlockOptin,
             static_cast<size_t>(properties.l2CacheSize)},
      pool(device, context, stream, properties.totalGlobalMem),
      kernels(device, 10 * properties.major + properties.minor, limits.shared_bytes_per_block) {}

cudaEvent_t Queue::take_event() {
  if (const auto spare = events.take()) return *spare;
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "Creating an event");
  return event;
}

Fault* Queue::take_fault() {
  Fault* fault = faults.take().value_or(nullptr);
  if (fault == nullptr) {
    constexpr size_t kBatch = 1024;
    fault = reinterpret_cast<Fault*>(allocate_pinned(kBatch * sizeof(Fault)));
    for (size_t i = 1; i < kBatch; ++i) faults.put(fault + i);
  }
  *fault = {};
  return fault;
}

std::byte* allocate_pinned(size_t bytes) {
  void* data = nullptr;
  check(cudaHostAlloc(&data, bytes, cudaHostAllocPortable | cudaHostAllocMapped),
        "Allocating pinned host memory");
  return static_cast<std::byte*>(data);
}

}  // namespace wootz::cuda
